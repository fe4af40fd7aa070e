"""From data and models to a verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike, fspath
from typing import TypeAlias, Unpack, get_type_hints

import numpy as np
import polars as pl

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.core.model import Model
from newcomer.data.options import Reading, checked
from newcomer.data.reading import read
from newcomer.data.sources import Source
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
from newcomer.evaluation.descriptions import is_registered
from newcomer.evaluation.entrants import enter
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.records import record, write_json, write_per_user
from newcomer.evaluation.report.page import write_report
from newcomer.evaluation.saved_split import check_folder, write_splits
from newcomer.evaluation.study import Breakdown, Comparison, Result, Study
from newcomer.evaluation.summary import summary
from newcomer.evaluation.trial import run_trial
from newcomer.evaluation.verdict import Verdict, verdict
from newcomer.models.spec import describe

_Path: TypeAlias = str | PathLike[str]


class Evaluation:
    """What `evaluate` found. The tables are Polars frames."""

    def __init__(
        self, study: Study, reading: Mapping[str, object], fit_command: Callable[[Model], str]
    ) -> None:
        self._study, self._reading, self._fit_command = study, reading, fit_command

    @cached_property
    def _verdict(self) -> Verdict:
        return verdict(self._study, self._fit_command)

    def __repr__(self) -> str:
        return f"<Evaluation: {self._verdict.headline}>"

    def __str__(self) -> str:
        return summary(self._study, self._verdict)

    @property
    def verdict(self) -> str:
        return str(self._verdict)

    @property
    def choice(self) -> str | None:
        """The model to use, as the tables name it. None if the data cannot tell."""
        return self._verdict.choice.model

    @property
    def table(self) -> pl.DataFrame:
        """A row for each model, group and metric: `value`, its interval, and `n` users."""
        return _frame(self._study.results, Result)

    @property
    def comparisons(self) -> pl.DataFrame:
        """The paired t-test of every two models, in each group and on each metric."""
        return _frame(self._study.comparisons, Comparison)

    @property
    def breakdowns(self) -> pl.DataFrame:
        """NDCG, or RMSE, by the length and the popularity of users' histories."""
        return _frame(self._study.breakdowns, Breakdown)

    @property
    def failures(self) -> dict[str, str]:
        """The error of each model that failed."""
        return self._study.failures

    def save(
        self,
        *,
        json: _Path | None = None,
        report: _Path | None = None,
        per_user: _Path | None = None,
        split: _Path | None = None,
    ) -> None:
        """Write what the flags --json, --report, --per-user and --save-split do."""
        if split is not None:
            check_folder(split)
            write_splits(self._study.splits, split)
        if json is not None:
            write_json(record(self._study, self._verdict, self._reading), json)
        if per_user is not None:
            write_per_user(self._study, per_user)
        if report is not None:
            facts = record(self._study, self._verdict, self._reading)
            write_report(self._study, self._verdict, facts, report)


def with_fit_command(found: Evaluation, fit_command: Callable[[Model], str]) -> Evaluation:
    """The same results, with another way to write the next step than as a Python call."""
    return Evaluation(found._study, found._reading, fit_command)


def evaluate(
    *sources: Source,
    models: str | Model | Iterable[str | Model] = (),
    task: str = "ranking",
    protocol: str = "cold",
    split: str = "users",
    cold_share: float | None = None,
    repeats: bool = False,
    seed: int = 0,
    k: int | Iterable[int] | None = None,
    text_model: _Path | None = DEFAULT_TEXT_MODEL,
    **reading: Unpack[Reading],
) -> Evaluation:
    """Hold out users and items, fit each model on the rest, and see how well it serves them.

    A model is a name, a spec such as `"ginrec:recipe=paper"`, or a `Model`, and `popular` is always
    added (`average`, for ratings). The other arguments are the flags of `newcomer evaluate`.
    """
    if k is None:
        k = (10, 20, 50) if protocol == "fr-csu" else 20
    plan = Plan.of(
        task=task,
        protocol=protocol,
        split=split,
        cold_share=cold_share,
        repeats=repeats,
        seed=seed,
        k=tuple(dict.fromkeys(k)) if isinstance(k, Iterable) else (k,),
    )
    chosen, unloaded = enter([models] if isinstance(models, str | Model) else list(models), plan)
    dataset = read(sources, **reading)
    _check_ratings(dataset, plan)
    splits = make_splits(dataset, plan)
    encoder = None if text_model is None else str(text_model)
    if encoder and any(model.reads_text for model in chosen.values()):
        # Splitting is quick, so bad input has been refused before the encoder loads.
        splits = make_splits(with_text(dataset, encoder), plan)
    trials = {label: [run_trial(m, part, plan) for part in splits] for label, m in chosen.items()}
    study = Study(dataset, plan, splits, chosen, trials, unloaded)
    for label, error in study.failures.items():
        warn(f"{label} failed, and the others went on: {error}")
    how = {
        "sources": [str(s) if isinstance(s, str | PathLike) else "(frames)" for s in sources],
        **dict.fromkeys(Reading.__annotations__),
        **checked(reading),
        "text_model": encoder,
    }
    return Evaluation(study, how, partial(_fit_call, sources, checked(reading), encoder))


def _fit_call(
    sources: Sequence[Source], reading: Reading, encoder: str | None, model: Model
) -> str:
    given: dict[str, object] = {"model": model}
    if is_registered(model):
        given["model"] = describe(model)
        given |= {"task": model.task} if model.task != "ranking" else {}
        given |= {"seed": model.seed} if model.seed else {}
    given |= {key: value for key, value in reading.items() if value not in (None, [], {})}
    given |= {"text_model": encoder} if encoder != DEFAULT_TEXT_MODEL else {}
    words = [repr(fspath(s)) if isinstance(s, str | PathLike) else "frames" for s in sources]
    words += [f"{key}={value!r}" for key, value in given.items()]
    return f"recommender = newcomer.fit({', '.join(words)})"


def _check_ratings(dataset: Dataset, plan: Plan) -> None:
    if plan.task == "rating" and np.isnan(dataset.profiles.ratings).all():
        cure = "Add a `rating` column, name yours with --column rating=NAME, or leave out --task."
        raise InputError("the data has no ratings to predict", cure)


def _frame(rows: Sequence[tuple[object, ...]], kind: type) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=get_type_hints(kind), orient="row")
