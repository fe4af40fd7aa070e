import numpy as np
import pytest
from scipy import sparse

from newcomer.numeric.row_sums import Weights, row_sums


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_is_scipy_s_product(form):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(30, 9)) * (rng.random((30, 9)) < 0.3)).astype("f4")
    sums, rows, values = rng.integers(6, size=50), rng.integers(30, size=50), rng.random(50, "f4")
    expected = sparse.coo_array((values, (sums, rows)), (7, 30)) @ table
    found = row_sums(Weights(7, sums, rows, values), form(table))
    np.testing.assert_allclose(found, expected, atol=1e-5)
