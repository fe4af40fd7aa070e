import numpy as np
import pytest
from scipy import sparse
from sklearn.utils import extmath

from newcomer.numeric.svd import randomized_svd


@pytest.mark.parametrize("shape", [(80, 50), (50, 80), (3, 40), (40, 1)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_it_agrees_with_scikit_learn(shape, dtype):
    matrix = sparse.random_array(shape, density=0.3, dtype=dtype, random_state=1).tocsr()
    expected = extmath.randomized_svd(matrix, 6, n_iter=3, random_state=5)
    for ours, theirs in zip(randomized_svd(matrix, 6, iterations=3, seed=5), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, strict=True)
