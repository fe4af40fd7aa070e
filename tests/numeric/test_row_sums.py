import numpy as np
import pytest
from scipy import sparse

from newcomer.numeric.row_sums import Weights, greatest_sums, row_sums


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_is_scipy_s_product(form):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(30, 9)) * (rng.random((30, 9)) < 0.3)).astype("f4")
    sums, rows, values = rng.integers(6, size=50), rng.integers(30, size=50), rng.random(50, "f4")
    expected = sparse.coo_array((values, (sums, rows)), (7, 30)) @ table
    found = row_sums(Weights(7, sums, rows, values), form(table))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("share", [1, 0.3])
def test_the_greatest_sums_are_those_of_the_whole_product(share):
    rng = np.random.default_rng(0)
    left = sparse.random_array((30, 20), density=0.2, rng=rng, format="csr", dtype="f4")
    table = (rng.integers(-2, 4, (20, 50)) * (rng.random((20, 50)) < 0.3)).astype("f4")
    allowed = rng.random(50) < share
    found = greatest_sums(
        Weights.of(left), sparse.csr_array(table), 6, None if share == 1 else allowed
    )
    whole = (left @ table).clip(0) * allowed
    np.testing.assert_allclose(found.values, whole[found.sums, found.rows], atol=1e-5)
    np.testing.assert_allclose(
        np.sort(found.matrix(50).toarray())[:, -6:], np.sort(whole)[:, -6:], atol=1e-5
    )
