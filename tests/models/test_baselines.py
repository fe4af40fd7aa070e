"""What the baselines promise beyond the contract."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from torch.nn import functional

from newcomer.core.catalog import Catalog, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.models import registry
from newcomer.models.bpr_mf import BprMf
from newcomer.models.collaborative import LogitScorer, TrainedItems
from newcomer.models.idcf import Idcf
from newcomer.numeric.topk import rank
from newcomer.training import loop
from newcomer.training.splits import ValidationSplit
from planted import cluster_of, planted

TRAINED = ["graphsage", "pinsage", "idcf"]
EVERY = pytest.mark.parametrize("name", ["ease", "knn", "als", "bpr-mf", *TRAINED])
ITEMS, DATA = np.arange(60), planted(users=240)
BARE = replace(DATA, catalog=Catalog(DATA.catalog.items, Table(60), DATA.catalog.hidden))


def brief(name, **settings):
    return registry.find(name)(**({"steps": 60} if name in TRAINED else {}) | settings)


@EVERY
def test_no_likes_give_finite_scores(name):
    scorer = brief(name).fit(Dataset(BARE.catalog))
    assert np.isfinite(scorer.score(Profiles.liking([[], [3]]), ITEMS)).all()
    assert np.isfinite(scorer.similar(ITEMS[:2], ITEMS)).all()


@EVERY
def test_likes_alone_are_enough_and_a_stranger_gets_what_is_popular(name):
    scorer = brief(name).fit(BARE)
    lists, _ = rank(scorer, planted(users=20, likes=3, seed=1).profiles, ITEMS, 5)
    assert np.mean(cluster_of(lists) == cluster_of(range(20))[:, np.newaxis]) > 0.9
    alike = np.argsort(-scorer.similar(ITEMS[:4], ITEMS))[:, :5]
    assert (cluster_of(alike) == ITEMS[:4, np.newaxis]).all()
    [stranger] = scorer.score(Profiles.liking([[]]), ITEMS)
    assert np.corrcoef(stranger, DATA.like_counts())[0, 1] > 0.7  # Less validation users.


@EVERY
def test_settings_are_described_and_every_range_is_allowed(name):
    kind = registry.find(name)
    own = kind.model_fields.keys() - {"task", "seed"}
    assert all(len(kind.model_fields[key].description) > 10 for key in own)
    for end in (0, 1):
        ends = {key: span[end] for key, span in kind.search.items()}
        assert ends
        assert kind(**ends).model_dump(include=set(ends)) == ends


@pytest.mark.parametrize("name", TRAINED)
def test_training_stops_when_its_seconds_are_spent(name, monkeypatch):
    clock = iter(range(1000))
    monkeypatch.setattr(loop.time, "process_time", lambda: next(clock))
    brief(name, steps=500, seconds=10, patience=500).fit(BARE)
    assert 10 < next(clock) < 20


def test_validation_users_are_not_trained_on():
    split = ValidationSplit.of(DATA, np.random.default_rng(0))
    short, long = split.episodes
    assert len(split.train.users) + len(short.shown) == len(DATA.users)
    assert (set(short.shown.lengths), set(long.shown.lengths)) == ({3}, {6})


def test_the_logit_fold_in_is_a_newton_step_on_the_likelihood():
    trained, liked = TrainedItems.of(DATA.profiles), [2, 6, 7]
    factors = np.random.default_rng(0).normal(1, 1, (60, 5))
    scorer = LogitScorer.of(trained, factors, caution=2)
    prior, y = torch.tensor(np.log(trained.shares.astype(float))), torch.tensor(factors)

    def loss(x):
        return scorer.penalty / 2 * x @ x - (prior + y @ x).log_softmax(0)[liked].sum()

    zero = torch.zeros(5, dtype=torch.float64)
    step = -torch.func.hessian(loss)(zero).inverse() @ torch.func.grad(loss)(zero)
    [scores] = scorer.score(Profiles.liking([liked]), ITEMS)
    expected = (prior + y @ step).log_softmax(0)
    np.testing.assert_allclose(scores - logsumexp(scores), expected, atol=1e-4)


def test_bpr_is_refitted_under_the_paper_s_protocol_and_validates_its_caution():
    assert BprMf.transductive
    quality = ValidationSplit.of(DATA, np.random.default_rng(0)).ndcg
    assert quality(BprMf().fit(DATA)) > quality(BprMf(caution=1e6).fit(DATA)) + 0.2


def test_idcf_folds_in_by_pytorch_s_attention():
    scorer, liked = Idcf(steps=20, heads=3, attended=10).fit(DATA), [1, 5, 9, 2]
    factors, keys, values = map(torch.tensor, (scorer.factors, scorer.keys, scorer.values))
    query = (factors[liked, :-1].sum(0) / 2).expand(3, 1, -1)
    vector = functional.scaled_dot_product_attention(query, keys, values, scale=1).sum((0, 1))
    [scores] = scorer.score(Profiles.liking([liked]), ITEMS)
    np.testing.assert_allclose(scores, factors[:, :-1] @ vector + factors[:, -1], atol=1e-4)
