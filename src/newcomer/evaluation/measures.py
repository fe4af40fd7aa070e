"""One fitted model's answers for one group, and how good they are."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.split import Group
from newcomer.evaluation.statistics import Estimate, Mean, estimate_means, estimate_variety
from newcomer.numeric.padding import padded
from newcomer.training import metrics
from newcomer.training.ranking import blocks, rank

SAMPLED = "i-ndcg (unreliable)"
_OF_EACH_LIST = (metrics.ndcg, metrics.recall, metrics.precision, metrics.hit_rate, metrics.mrr)
_OF_ALL_LISTS = (metrics.coverage, metrics.gini)


@dataclass(frozen=True)
class Outcome:
    """`means` are the metrics that each person has. There are no `lists` for ratings."""

    estimates: dict[str, Estimate]
    means: dict[str, Mean]
    lists: Ints | None
    seconds: float


def metric_names(group: Group, plan: Plan) -> list[str]:
    if plan.task == "rating":
        return ["rmse", "mae"]
    names = [f"{m.__name__}@{k}" for k in plan.k for m in (*_OF_EACH_LIST, *_OF_ALL_LISTS)]
    if group.negatives is not None:
        names += [_sampled(metric, k) for k in plan.k for metric in ("ndcg", "hit_rate")]
    return names if group.sample is None else [*names, SAMPLED]


def measure(scorer: Scorer, group: Group, plan: Plan) -> Outcome:
    """The group must have people."""
    start = time.perf_counter()
    if plan.task == "rating":
        lists, predicted = None, _score_events(scorer, group.shown, group.wanted)
        seconds, means = time.perf_counter() - start, _errors(predicted, group.wanted)
    else:
        lists, _ = rank(scorer, group.shown, group.items, max(plan.k), repeats=plan.repeats)
        seconds, means = time.perf_counter() - start, dict(_accuracy(lists, group.wanted, plan))
    if group.sample is not None:
        scores = _score_events(scorer, group.shown, group.sample)
        means[SAMPLED] = Mean.of(metrics.sampled_ndcg(group.sample, scores, group.wanted))
    if group.negatives is not None:
        means.update(_against_negatives(scorer, group, group.negatives, plan))
    estimates = dict(zip(means, estimate_means(list(means.values()), plan.seed), strict=True))
    if lists is not None:
        estimates.update(_variety(lists, group.items, plan))
    return Outcome(estimates, means, lists, seconds)


def _accuracy(lists: Ints, wanted: Profiles, plan: Plan) -> Iterator[tuple[str, Mean]]:
    hit = metrics.hits(lists, wanted)
    for k in plan.k:
        for metric in _OF_EACH_LIST:
            yield f"{metric.__name__}@{k}", Mean.of(metric(hit, wanted.lengths, k))


def _against_negatives(
    scorer: Scorer, group: Group, negatives: Profiles, plan: Plan
) -> Iterator[tuple[str, Mean]]:
    """Each wanted item in turn is ranked among its person's negatives, and loses half its ties."""
    wanted = group.wanted
    both = wanted.followed_by(negatives)
    scores = _score_events(scorer, group.shown, both)
    is_wanted = both.places < wanted.lengths[both.people]
    rivals = padded(negatives.starts, scores[~is_wanted])[wanted.people]
    real = np.arange(rivals.shape[1]) < negatives.lengths[wanted.people, np.newaxis]
    gaps = np.sign(rivals - scores[is_wanted, np.newaxis])
    ranks = 1 + ((gaps + 1) / 2).sum(axis=1, where=real)
    for k in plan.k:
        for metric, gains in (("ndcg", 1 / np.log2(ranks + 1)), ("hit_rate", 1.0)):
            each = np.add.reduceat((ranks <= k) * gains, wanted.starts[:-1]) / wanted.lengths
            yield _sampled(metric, k), Mean.of(each)


def _sampled(metric: str, k: int) -> str:
    return f"sampled-{metric}@{k} (unreliable)"


def _variety(lists: Ints, items: Ints, plan: Plan) -> Iterator[tuple[str, Estimate]]:
    for k in plan.k:
        people, places = np.nonzero(lists[:, :k] != MISSING)
        cells = (people, np.searchsorted(items, lists[people, places]))
        listed = sparse.csr_array((np.ones(len(people)), cells), (len(lists), len(items)))
        for metric in _OF_ALL_LISTS:
            yield f"{metric.__name__}@{k}", estimate_variety(metric, listed, plan.seed)


def _errors(predicted: Floats, wanted: Profiles) -> dict[str, Mean]:
    errors, counts = np.abs(predicted - wanted.ratings), wanted.lengths.astype(np.float64)
    mae = Mean(np.add.reduceat(errors, wanted.starts[:-1]), counts)
    squares = np.add.reduceat(errors**2, wanted.starts[:-1])
    return {"rmse": replace(mae, totals=squares, power=0.5), "mae": mae}


def _score_events(scorer: Scorer, shown: Profiles, asked: Profiles) -> Floats:
    """The score of each event of `asked`, given what is shown of its person."""
    parts = []
    for rows in blocks(len(asked), len(np.unique(asked.items))):
        some = asked.take(rows)
        items, columns = np.unique(some.items, return_inverse=True)
        parts.append(scorer.score(shown.take(rows), items)[some.people, columns])
    return np.concatenate(parts, dtype=np.float64)
