from dataclasses import replace

import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from sklearn.linear_model import Ridge

from newcomer.core.catalog import Column, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.models.als import Als, AttributePrior
from planted import planted, planted_catalog

ITEMS = np.arange(60)


@pytest.mark.filterwarnings("ignore:OpenBLAS")
def test_a_newcomer_gets_the_vector_that_implicit_would_solve_for():
    data, settings = planted(), Als(factors=8, confidence=3, penalty=0.3)
    scorer = settings.fit(data)
    likes = scorer.trained.matrix(data.profiles.likes)
    alpha, penalty = settings.strengths(likes)
    oracle = AlternatingLeastSquares(8, regularization=penalty, alpha=1 + alpha)
    oracle.item_factors = settings.item_factors(likes, alpha, penalty)
    visitors = Profiles.liking([[3], [0, 4, 9], range(20)])
    vectors = oracle.recalculate_user(np.arange(3), scorer.trained.matrix(visitors))
    expected = vectors @ oracle.item_factors.T
    assert expected.max() > 0.5
    np.testing.assert_allclose(scorer.score(visitors, ITEMS), expected, atol=1e-4)


def simulated_ratings(seed, people):
    """Two biases, a team's leaning and two factors, with noise of 0.3."""
    of_items = np.random.default_rng(0).normal(0, 0.5, (3, 60))
    rng, teams = np.random.default_rng(seed), np.arange(people) % 2
    biases = rng.normal(0, 0.3, people) + teams - 0.5
    truth = 5.5 + biases[:, np.newaxis] + of_items[0] + rng.normal(size=(people, 2)) @ of_items[1:]
    who, what = np.nonzero(rng.random(truth.shape) < 0.6)
    ratings = truth[who, what] + rng.normal(0, 0.3, len(who))
    table = Table(people, {"team": Column.of("category", map(str, teams))})
    return Profiles.from_events(table, who, what, ratings=ratings), truth


RATED = Dataset(planted_catalog(60), simulated_ratings(1, 300)[0], scale=Scale(1, 10))
VISITORS, TRUTH = simulated_ratings(2, 100)


@pytest.fixture(scope="module")
def scorer():
    return Als(task="rating").fit(RATED)


def test_ratings_are_recovered_and_each_kind_of_evidence_helps(scorer):
    described = VISITORS.where(VISITORS.items < 0)
    evidence = replace(described, attributes=Table(100)), described, VISITORS
    nothing, team, history = (np.std(scorer.score(each, ITEMS) - TRUTH) for each in evidence)
    assert history < 0.3
    assert history < team < nothing - 0.1


def test_a_newcomer_is_a_ridge_around_what_their_attributes_predict(scorer):
    person = VISITORS.take(np.array([5]))
    [prior] = scorer.prior.predict(person.attributes)
    biases, features = scorer.shrinkage.split(scorer.items[:60])
    usual = scorer.mean + scorer.spread * (biases + features @ prior)
    oracle = Ridge(scorer.shrinkage.penalty, fit_intercept=False)
    oracle.fit(features[person.items], person.ratings - usual[person.items])
    expected = usual + oracle.predict(features)
    np.testing.assert_allclose(scorer.score(person, ITEMS)[0], expected, atol=1e-4)


def test_predictions_follow_the_scale_and_stay_on_it(scorer):
    def tenfold(profiles):
        return replace(profiles, ratings=profiles.ratings * 10)

    larger = replace(RATED, profiles=tenfold(RATED.profiles), scale=Scale(10, 100))
    scores = Als(task="rating").fit(larger).score(tenfold(VISITORS), ITEMS)
    np.testing.assert_allclose(scores, 10 * scorer.score(VISITORS, ITEMS), rtol=1e-3)
    assert scorer.score(tenfold(VISITORS), ITEMS).max() == 10


def test_data_without_ratings_is_refused():
    with pytest.raises(InputError, match="no ratings"):
        Als(task="rating").fit(planted())


def test_a_person_s_attributes_predict_the_same_alone_as_among_many():
    rng = np.random.default_rng(0)
    teams, ages = ["A", "B", "A|B", "", "rare"], ["20", "31", "", "old"]
    people = Table(
        300,
        {
            "team": Column.of("category", rng.choice(teams, 300, p=[0.3, 0.3, 0.2, 0.195, 0.005])),
            "age": Column.of("number", rng.choice(ages, 300)),
        },
    )
    prior = AttributePrior.learn(people, rng.normal(size=(300, 4)).astype("f4"))
    alone = [prior.predict(people.take(np.array([row])))[0] for row in range(300)]
    np.testing.assert_allclose(alone, prior.predict(people), atol=1e-6)
    assert len(np.unique(alone, axis=0)) > 8
