import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.profiles import Profiles
from newcomer.models import ease
from newcomer.models.ease import Ease
from newcomer.numeric import topk
from planted import planted

DATA, ITEMS = planted(items=40), np.arange(40)
LIKES = DATA.profiles.matrix(40).toarray().astype(float)
ONE_LIKE_EACH = Profiles.liking(ITEMS[:, np.newaxis])


def test_each_item_is_a_ridge_on_all_the_others(monkeypatch):
    monkeypatch.setattr(topk, "_SCORES_AT_ONCE", 7 * 40)
    weights = Ease(penalty=0.1).fit(DATA).score(ONE_LIKE_EACH, ITEMS)
    penalty = 0.4 * np.sqrt(np.mean(np.linalg.eigvalsh(LIKES.T @ LIKES) ** 2))
    for item in ITEMS:
        oracle = Ridge(penalty, fit_intercept=False).fit(LIKES * (item != ITEMS), LIKES[:, item])
        np.testing.assert_allclose(weights[:, item], oracle.coef_, atol=1e-5)


def test_a_large_catalogue_keeps_the_largest_weights(monkeypatch):
    whole = Ease().fit(DATA).weights
    monkeypatch.setattr(ease, "DENSE_ITEMS", 10)
    least = np.sort(np.abs(whole))[:, [-5]]
    kept = Ease(neighbours=5).fit(DATA).weights.toarray()
    assert np.array_equal(kept, np.where(np.abs(whole) >= least, whole, 0))


def test_items_past_the_limit_are_the_least_liked_and_come_last():
    with pytest.warns(NewcomerWarning, match="only the 30 most liked of 40"):
        scores = Ease(most_items=30).fit(DATA).score(DATA.profiles, ITEMS)
    last, counts = scores.max(axis=0) == scores.min(), DATA.like_counts()
    assert last.sum() == 10
    assert counts[last].max() <= counts[~last].min()


def test_fitting_holds_one_square_of_single_precision(monkeypatch):
    monkeypatch.setattr(topk, "_SCORES_AT_ONCE", 20_000)
    likes = sparse.csr_matrix(np.random.default_rng(0).random((300, 1000)) < 0.02, dtype="f4")
    ease.ease_weights(likes[:, :5], 1)
    tracemalloc.start()
    ease.ease_weights(likes, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 4e6 < peak < 5e6


def test_a_penalty_too_small_to_invert_with_is_named():
    with pytest.raises(InputError, match="penalty is too small"):
        ease.ease_weights(sparse.csr_matrix(np.ones((4, 3), "f4")), 1e-20)
