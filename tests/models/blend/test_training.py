"""What the ranker is shown, and that it learns from it."""

from dataclasses import replace

import numpy as np
import pytest

from newcomer.core.profiles import EventKind
from newcomer.data.reading import read
from newcomer.models.blend import episodes, ranker
from newcomer.models.blend.candidates import person_votes
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.episodes import Past
from newcomer.models.blend.ranker import PRECISION, Ranker, RankingExamples, logits_of
from newcomer.models.blend.schema import CONTEXT, FEATURES, in_order
from newcomer.models.blend.scorer import BlendScorer
from newcomer.models.blend.training import examples_of
from newcomer.models.live.history import USUAL_STRENGTHS, learn_strengths
from newcomer.numeric.topk import rank
from planted import planted
from store import write_store


def past_of(dataset):
    return Past(dataset, ItemFeatures.fit(dataset.catalog), USUAL_STRENGTHS, 20_000, 0)


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    return past_of(read([write_store(tmp_path_factory.mktemp("store"))]))


def test_features_in_training_are_those_of_a_model_fitted_then_and_fed_since(past, monkeypatch):
    for name in "_UNFED", "_UNTIMED":
        monkeypatch.setattr(episodes, name, 0)
    replayed = [*past.replay(0.75, 1, 80, np.random.default_rng(0))]

    # This model is given a data set that ends at the cut, and then each later event by itself.
    events, done = past.dataset.profiles, int(0.75 * len(past.order))
    earlier = events.where(np.argsort(past.order) < done)
    fitted = past_of(replace(past.dataset, profiles=earlier)).extractor()
    rng, compared = np.random.default_rng(0), 0
    # Under random weights, any feature that differed would move the scores.
    weights = rng.normal(0, 0.3, len(FEATURES)).astype("f4")
    scorer = BlendScorer(fitted, replace(Ranker.untrained(), prior=weights), 112, 0)
    for episode in replayed:
        while len(scorer.extractor.log) < len(episode.extractor.log):
            scorer, done = scorer.observed(past.events.take(slice(done, done + 1))), done + 1
        assert past.events.items[done] == episode.wanted[0]
        examples = examples_of([episode], 2, np.random.default_rng(0))
        events, segment_weights = scorer.extractor.evidence(episode.person)
        served = person_votes(scorer.extractor.sources, events, 0, segment_weights[0])
        for size in examples.sizes[:1]:
            offered = np.flatnonzero(episode.offered)
            scores = np.sort(rank(scorer, episode.person, offered, size)[1][0])
            features = examples.features[0, :, :size] * PRECISION
            # A strong rule lifts an item above what the ranker says.
            if features[FEATURES.index("rule confidence")].max() < 0.3:
                assert np.ptp(scores - np.sort(weights @ features)) < 0.03
                compared += 1
            assert np.array_equal(examples.context[0], served.context)
    assert compared >= 10


def test_a_holdout_s_sources_have_not_seen_its_people(monkeypatch):
    """Each person has an item of their own, which nothing else points to."""
    data = planted(users=100, items=160, likes=3)
    events = data.profiles
    past = past_of(
        replace(
            data,
            profiles=events.with_items(
                np.where(events.places, events.items % 60, 60 + events.people)
            ),
        )
    )
    asked = [*past.holdouts(200, np.random.default_rng(0))]
    assert len(asked) >= 100
    for episode in asked:
        own = episode.wanted[episode.wanted >= 60]
        assert not episode.extractor.fitted.liked[own].any()
        assert not episode.extractor.log.count("people", own).any()


def test_an_item_is_on_offer_some_time_before_its_first_event(past):
    """Or else every candidate with no events would be a hit."""
    events = past.dataset.profiles
    late = replace(
        past.dataset,
        profiles=events.where((events.items % 2 == 0) | (np.argsort(past.order) > 1500)),
    )
    waiting = hits = 0
    for episode in past_of(late).replay(0.5, 1, 500, np.random.default_rng(0)):
        items = np.flatnonzero(episode.offered)
        unsold = items[episode.extractor.log.count("people", items) == 0]
        waiting, hits = waiting + len(unsold), hits + np.isin(unsold, episode.wanted).sum()
    assert waiting > 200
    assert 0 < hits < 0.2 * waiting


def lists_where_context_says_which_feature_counts(count):
    rng, kinds = np.random.default_rng(0), np.arange(count) % 2
    features = np.zeros((count, len(FEATURES), 30), "f4")
    features[:, 2:4] = rng.normal(size=(count, 2, 30))
    context = np.ones((count, len(CONTEXT)), "f4")
    context[:, 2] = kinds
    wanted = features[np.arange(count), 2 + kinds].argmax(axis=1)
    stored, gains = (features / PRECISION).astype("i2"), np.eye(30, dtype="f4")[wanted]
    return RankingExamples(stored, context, gains, np.full(count, 30))


def test_the_ranker_learns_when_to_trust_which():
    examples = lists_where_context_says_which_feature_counts(1200)
    trained = Ranker.trained(
        RankingExamples(*(part[:1000] for part in examples)), 1000, 300, np.random.default_rng(0)
    )
    lists = [*zip(*(part[1000:] for part in examples), strict=True)]
    found = [
        np.mean(
            [gains[logits_of(r.weights, x * PRECISION, c).argmax()] for x, c, gains, _ in lists]
        )
        for r in (Ranker.untrained(), trained)
    ]
    assert found[0] < 0.6 < 0.85 < found[1]


def test_the_gradients_and_the_served_logits_are_pytorch_s(monkeypatch):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    monkeypatch.setattr(ranker._Learner, "_noise", lambda *_: 0)
    stored, context, gains, _ = lists_where_context_says_which_feature_counts(8)
    features = stored * PRECISION
    prior, ones = rng.normal(size=len(FEATURES)).astype("f4"), np.ones(len(FEATURES), "f4")
    learner = ranker._Learner(prior, 0 * ones, ones, rng)
    learner.weights = {
        n: rng.normal(0, 0.3, w.shape).astype("f4") for n, w in learner.weights.items()
    }
    found = learner.gradients(features, context, gains, np.ones(gains.shape, bool))

    w = {name: torch.tensor(each, requires_grad=True) for name, each in learner.weights.items()}
    x, c = torch.tensor(features).mT, torch.tensor(context)
    hidden = (x @ w["first"].T + (c @ w["first_bias"])[:, None]).relu()
    logits = (hidden @ w["second"].T + w["second_bias"]).relu() @ w["last"]
    logits = logits + (x * (torch.tensor(prior) + c @ w["linear"])[:, None]).sum(2)
    torch.nn.functional.cross_entropy(logits, torch.tensor(gains), reduction="sum").backward()
    for name, each in w.items():
        np.testing.assert_allclose(found[name], each.grad, atol=1e-4)

    ranges = (np.outer([-9, 9], np.ones(len(names))) for names in (FEATURES, CONTEXT))
    served = Ranker(FEATURES, CONTEXT, prior, ranker.Network(*ranges, *learner.weights.values()))
    found = logits_of(served.weights, features[1], context[1])
    np.testing.assert_allclose(found, logits[1].detach(), atol=1e-4)


def test_a_kind_of_event_counts_by_what_follows_it():
    events = planted(users=400, likes=4).profiles
    kinds = np.choose(
        events.places, [EventKind.VIEW, EventKind.CLICK, EventKind.PURCHASE, EventKind.PURCHASE]
    )
    # What was clicked is always bought, and what was viewed never.
    items = np.where(events.places == 2, np.roll(events.items, 1), events.items)
    strengths = learn_strengths(replace(events, items=items, kinds=kinds))
    assert (
        strengths[EventKind.VIEW] < USUAL_STRENGTHS[EventKind.VIEW] < strengths[EventKind.CLICK] < 1
    )


def test_a_mistyped_or_changed_feature_is_an_error():
    with pytest.raises(ValueError, match="not in"):
        in_order({"ease hole": 1})
    with pytest.raises(ValueError, match="other features"):
        replace(Ranker.untrained(), features=FEATURES[::-1])
