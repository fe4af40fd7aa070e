"""Fitting one model on a split, and measuring it on each group, whatever goes wrong."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.evaluation.replay import Replay
from newcomer.evaluation.split import EvaluationConfig, Group, Split
from newcomer.evaluation.statistics import Estimate, Mean, estimate_means, estimate_variety
from newcomer.numeric.padding import padded
from newcomer.numeric.topk import rank, row_batches
from newcomer.training import metrics

SAMPLED = "i-ndcg (unreliable)"
_OF_EACH_LIST = (metrics.ndcg, metrics.recall, metrics.precision, metrics.hit_rate, metrics.mrr)
_OF_ALL_LISTS = (metrics.coverage, metrics.gini)


@dataclass(frozen=True)
class Measurement:
    """`means` are the metrics that each person has. There are no `lists` for ratings."""

    estimates: dict[str, Estimate]
    means: dict[str, Mean]
    lists: Ints | None
    seconds: float


@dataclass
class ModelRun:
    """`measurements` lacks the groups that are empty, and those that `error` kept it from."""

    measurements: dict[str, Measurement] = field(default_factory=dict)
    fit_seconds: float | None = None
    fit_cpu_seconds: float | None = None
    error: str | None = None


def run_model(model: Model, split: Split, config: EvaluationConfig) -> ModelRun:
    run = ModelRun()
    try:
        model.memory(split.train).check(f"fitting {model.name} on this data")
        start, cpu_start = time.perf_counter(), time.process_time()
        fitted = model.fit(split.refit if split.refit and model.transductive else split.train)
        run.fit_seconds = time.perf_counter() - start
        run.fit_cpu_seconds = time.process_time() - cpu_start
        for name, measurement in measure_groups(model, fitted, split, config):
            run.measurements[name] = measurement
    except (Exception, SystemExit) as error:  # The model may be anyone's.
        run.error = error_line(error)
    return run


def measure_groups(
    model: Model, fitted: Scorer, split: Split, config: EvaluationConfig
) -> Iterator[tuple[str, Measurement]]:
    """By name, each group that has people."""
    if isinstance(split, Replay):
        yield from _replayed(model, fitted, split, config)
        return
    tested = [group for group in split.groups if group]
    with progress(f"Scoring {model.name}", len(tested), "group") as bar:
        for arrivals, groups in groupby(tested, lambda group: group.arrivals):
            scorer = fitted.updated(*split.arrivals()) if arrivals else fitted
            unaware = scorer is fitted and not model.places_new_items and config.task == "ranking"
            known = split.train.catalog if unaware else split.catalog
            for group in groups:
                yield group.name, measure(_CheckedScorer(scorer, len(known)), group, config)
                bar.update()


def _replayed(
    model: Model, fitted: Scorer, replay: Replay, config: EvaluationConfig
) -> Iterator[tuple[str, Measurement]]:
    tested, k = [group for group in replay.groups if group], max(config.k)
    lists = {g.name: np.full((len(g), min(k, len(g.items))), MISSING, np.int32) for g in tested}
    seconds = dict.fromkeys(lists, 0.0)
    with progress(f"Replaying for {model.name}", sum(map(len, tested)), "question") as bar:
        for scorer, group, person in replay.play(model, fitted):
            unaware = scorer is fitted and not (model.places_new_items or model.live)
            checked = _CheckedScorer(scorer, len((replay.train if unaware else replay).catalog))
            shown, items = (
                group.shown.take(np.array([person])),
                group.items[: group.offered[person]],
            )
            start = time.perf_counter()
            (listed,), _ = rank(checked, shown, items, k, repeats=config.repeats, browsed=True)
            seconds[group.name] += time.perf_counter() - start
            lists[group.name][person, : len(listed)] = listed
            bar.update()
    for group in tested:
        means = dict(_accuracy(lists[group.name], group.wanted, config))
        yield group.name, _measurement(group, means, lists[group.name], seconds[group.name], config)


def error_line(error: BaseException) -> str:
    """On one line, with nothing in it that a terminal would obey."""
    words = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(words.split()))


@dataclass(frozen=True, eq=False)
class _CheckedScorer(Scorer):
    """Holds a scorer to its contract, and ranks last the items from position `known` on."""

    scorer: Scorer
    known: int

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        has_own = type(self.scorer).shortlisted is not Scorer.shortlisted
        if has_own and items.max() < self.known:
            return self.scorer.shortlisted(profiles, items, barred, k)
        return super().shortlisted(profiles, items, barred, k)

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        asked = items[items < self.known]
        shape = (len(profiles), len(asked))
        given = np.asarray(self.scorer.score(profiles, asked)) if len(asked) else np.zeros(shape)
        if given.shape != shape:
            raise ValueError(f"score() gave an array of shape {given.shape}, not {shape}")
        if not np.isfinite(given).all():
            raise ValueError("score() gave scores that are NaN or infinite")
        kind = np.result_type(given, np.float32)
        scores = np.empty((len(profiles), len(items)), kind)
        scores[:, : len(asked)], scores[:, len(asked) :] = given, np.finfo(np.float32).min
        return scores


def metric_names(group: Group, config: EvaluationConfig) -> list[str]:
    if config.task == "rating":
        return ["rmse", "mae"]
    names = [f"{m.__name__}@{k}" for k in config.k for m in (*_OF_EACH_LIST, *_OF_ALL_LISTS)]
    if group.negatives is not None:
        names += [_sampled(metric, k) for k in config.k for metric in ("ndcg", "hit_rate")]
    return names if group.sample is None else [*names, SAMPLED]


def measure(scorer: Scorer, group: Group, config: EvaluationConfig) -> Measurement:
    """The group must have people."""
    start = time.perf_counter()
    if config.task == "rating":
        lists, predicted = None, _score_events(scorer, group.shown, group.wanted)
        seconds, means = time.perf_counter() - start, _errors(predicted, group.wanted)
    else:
        lists, _ = rank(scorer, group.shown, group.items, max(config.k), repeats=config.repeats)
        seconds, means = time.perf_counter() - start, dict(_accuracy(lists, group.wanted, config))
    if group.sample is not None:
        scores = _score_events(scorer, group.shown, group.sample)
        means[SAMPLED] = Mean.of(metrics.sampled_ndcg(group.sample, scores, group.wanted))
    if group.negatives is not None:
        means.update(_against_negatives(scorer, group, group.negatives, config))
    return _measurement(group, means, lists, seconds, config)


def _measurement(
    group: Group,
    means: dict[str, Mean],
    lists: Ints | None,
    seconds: float,
    config: EvaluationConfig,
) -> Measurement:
    estimates = dict(zip(means, estimate_means(list(means.values()), config.seed), strict=True))
    if lists is not None:
        estimates.update(_variety(lists, group.items, config))
    return Measurement(estimates, means, lists, seconds)


def _accuracy(
    lists: Ints, wanted: Profiles, config: EvaluationConfig
) -> Iterator[tuple[str, Mean]]:
    hit = metrics.hits(lists, wanted)
    for k in config.k:
        for metric in _OF_EACH_LIST:
            yield f"{metric.__name__}@{k}", Mean.of(metric(hit, wanted.lengths, k))


def _against_negatives(
    scorer: Scorer, group: Group, negatives: Profiles, config: EvaluationConfig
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
    for k in config.k:
        for metric, gains in (("ndcg", 1 / np.log2(ranks + 1)), ("hit_rate", 1.0)):
            each = np.add.reduceat((ranks <= k) * gains, wanted.starts[:-1]) / wanted.lengths
            yield _sampled(metric, k), Mean.of(each)


def _sampled(metric: str, k: int) -> str:
    return f"sampled-{metric}@{k} (unreliable)"


def _variety(lists: Ints, items: Ints, config: EvaluationConfig) -> Iterator[tuple[str, Estimate]]:
    for k in config.k:
        people, places = np.nonzero(lists[:, :k] != MISSING)
        cells = (people, np.searchsorted(items, lists[people, places]))
        listed = sparse.csr_array((np.ones(len(people)), cells), (len(lists), len(items)))
        for metric in _OF_ALL_LISTS:
            yield f"{metric.__name__}@{k}", estimate_variety(metric, listed, config.seed)


def _errors(predicted: Floats, wanted: Profiles) -> dict[str, Mean]:
    errors, counts = np.abs(predicted - wanted.ratings), wanted.lengths.astype(np.float64)
    mae = Mean(np.add.reduceat(errors, wanted.starts[:-1]), counts)
    squares = np.add.reduceat(errors**2, wanted.starts[:-1])
    return {"rmse": replace(mae, totals=squares, power=0.5), "mae": mae}


def _score_events(scorer: Scorer, shown: Profiles, asked: Profiles) -> Floats:
    """The score of each event of `asked`, given what is shown of its person."""
    parts = []
    for rows in row_batches(len(asked), len(np.unique(asked.items))):
        some = asked.take(rows)
        items, columns = np.unique(some.items, return_inverse=True)
        parts.append(scorer.score(shown.take(rows), items)[some.people, columns])
    return np.concatenate(parts, dtype=np.float64)
