from dataclasses import replace

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

from newcomer.core.profiles import Profiles
from newcomer.models.knn import Knn
from planted import planted

ITEMS = np.arange(40)
DATA = planted(items=40, rated=True)
DATA = replace(DATA, profiles=DATA.profiles.where(DATA.profiles.places <= DATA.profiles.people))
LIKES = DATA.profiles.likes.matrix(40).toarray().astype(float)


def test_a_score_is_the_sum_of_cosines_with_the_liked_items():
    scores = Knn(shrinkage=0, damping=0).fit(DATA).score(Profiles.liking([[0, 4, 9]]), ITEMS)
    np.testing.assert_allclose(scores[0], cosine_similarity(LIKES.T)[[0, 4, 9]].sum(0), atol=1e-5)


def test_damping_weighs_people_and_shrinkage_lengthens_items():
    lengths = LIKES.sum(axis=1, keepdims=True)
    weighted = LIKES / lengths.clip(1)
    weighted *= LIKES.sum() / weighted.sum()
    norms = np.sqrt(weighted.sum(axis=0) + 7)
    weights = Knn(shrinkage=7, damping=1).fit(DATA).weights.toarray()
    np.testing.assert_allclose(weights, weighted.T @ LIKES / np.outer(norms, norms), atol=1e-6)


def test_only_the_nearest_vote_and_the_rest_go_by_popularity():
    [scores] = (
        Knn(neighbours=3, shrinkage=0, damping=0).fit(DATA).score(Profiles.liking([[0]]), ITEMS)
    )
    order = np.argsort(-scores)
    nearest = np.sort(cosine_similarity(LIKES.T)[0])[::-1][:4]
    np.testing.assert_allclose(scores[order[:4]], nearest, atol=1e-5)
    assert (np.diff(DATA.like_counts()[order[4:]]) <= 0).all()
