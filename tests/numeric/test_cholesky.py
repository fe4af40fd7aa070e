import numpy as np
import pytest

from newcomer.numeric.cholesky import inverse, inverse_root


def positive_definite(size):
    rows = np.random.default_rng(size).normal(size=(size, size))
    return rows @ rows.T / size + np.eye(size)


@pytest.mark.parametrize("size", [1, 2, 150])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_inverse_and_its_root_are_numpy_s(size, dtype, order):
    square = positive_definite(size)
    wanted = np.linalg.inv(square)
    np.testing.assert_allclose(inverse(np.tril(square).astype(dtype, order)), wanted, atol=1e-5)
    root = inverse_root(square.astype(dtype, order))
    np.testing.assert_allclose(root @ root.T, wanted, atol=1e-5)


@pytest.mark.parametrize("invert", [inverse, inverse_root])
def test_a_matrix_of_single_precision_needs_no_copy(invert):
    square = positive_definite(20).astype("f4")
    assert np.shares_memory(invert(square), square)


def test_a_matrix_that_is_not_positive_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        inverse(np.array([[1, 2], [2, 1]], "f4"))
