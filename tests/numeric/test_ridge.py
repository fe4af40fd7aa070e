import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from newcomer.core.arrays import starts_of
from newcomer.numeric.ridge import ridge, ridge_each, whitened


@pytest.mark.parametrize("centred", [False, True])
def test_each_row_is_scikit_learn_s_ridge(centred):
    rng = np.random.default_rng(0)
    # Empty rows, rows padded together, and rows shorter and longer than a vector.
    starts = starts_of(np.array([3, 0, 1, 40, 10, 12, 4, 0, 5, 6]))
    features, targets = rng.normal(size=(30, 6)), rng.normal(size=starts[-1])
    chosen, penalties = rng.integers(30, size=starts[-1]), rng.uniform(0.1, 5, 10)
    centres = rng.normal(size=(10, 6)) * centred
    solved = ridge_each(features, starts, chosen, targets, penalties, centres if centred else None)
    for row, centre in enumerate(centres):
        part, expected = slice(*starts[row : row + 2]), centre
        if len(a := features[chosen[part]]):
            oracle = Ridge(penalties[row], fit_intercept=False).fit(a, targets[part] - a @ centre)
            expected = centre + oracle.coef_
        np.testing.assert_allclose(solved[row], expected, atol=1e-8)


def test_the_large_ridge_takes_the_penalty_with_the_least_cross_validation_error():
    rng = np.random.default_rng(0)
    x = (rng.random((80, 12)) < 0.3).astype(float)
    y = 3 + x @ rng.normal(0, 0.5, (12, 2)) + rng.normal(size=(80, 2))

    def error(penalty):
        hat = Ridge(penalty).fit(x, np.eye(80)).predict(x)
        return np.square(y - hat @ y).sum() / (80 - hat.trace()) ** 2

    oracle = Ridge(min(np.geomspace(0.1, 1e6, 22), key=error)).fit(x, y)
    weights, intercept = ridge(sparse.csr_array(x), y)
    assert 0.1 < oracle.alpha < 1e6
    np.testing.assert_allclose(weights, oracle.coef_.T, atol=1e-5)
    np.testing.assert_allclose(intercept, oracle.intercept_, atol=1e-5)


def test_whitened_products_go_through_the_inverse():
    vectors = np.random.default_rng(0).normal(size=(9, 4)).astype("f4")
    gram = vectors.T @ vectors + np.eye(4)
    turned = whitened(vectors, gram)
    expected = vectors @ np.linalg.solve(gram, vectors.T)
    np.testing.assert_allclose(turned @ turned.T, expected, atol=1e-5)
