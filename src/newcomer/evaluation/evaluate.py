"""`newcomer.evaluate`: split the data, fit and measure each model, and choose one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike, fspath
from typing import TypeAlias, Unpack

import polars as pl

from newcomer.core.errors import warn
from newcomer.core.model import Model
from newcomer.data.options import ReadOptions, checked
from newcomer.data.reading import read
from newcomer.data.sources import Source
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
from newcomer.data.vectors import DEFAULT_IMAGE_MODEL, with_vectors
from newcomer.evaluation.conclusion import Conclusion, conclude
from newcomer.evaluation.experiment import Experiment
from newcomer.evaluation.files import write_json, write_per_user, write_splits
from newcomer.evaluation.measures import run_model
from newcomer.evaluation.models import is_registered, load_models
from newcomer.evaluation.protocols import find_protocol, make_splits
from newcomer.evaluation.report.page import write_report
from newcomer.evaluation.report.text import as_text
from newcomer.evaluation.split import EvaluationConfig
from newcomer.models.spec import to_spec

_Path: TypeAlias = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. The tables are Polars frames."""

    _experiment: Experiment
    _reading: Mapping[str, object]
    _fit_command: Callable[[Model], str]

    @cached_property
    def _conclusion(self) -> Conclusion:
        return conclude(self._experiment, self._fit_command)

    def __repr__(self) -> str:
        return f"<Evaluation: {self._conclusion.headline}>"

    def __str__(self) -> str:
        return as_text(self._experiment, self._conclusion)

    @property
    def verdict(self) -> str:
        """Which model to use, why, and how sure that is."""
        return str(self._conclusion)

    @property
    def choice(self) -> str | None:
        """The model to use, as the tables name it. None if the data cannot tell."""
        return self._conclusion.choice.model

    @property
    def table(self) -> pl.DataFrame:
        """A row for each model, group and metric: `value`, its interval, and `n` users."""
        return self._experiment.results.clone()

    @property
    def comparisons(self) -> pl.DataFrame:
        """The paired t-test of every two models, in each group and on each metric."""
        return self._experiment.comparisons.clone()

    @property
    def breakdowns(self) -> pl.DataFrame:
        """NDCG, or RMSE, by users' histories and, in a replay, by the time since the fit."""
        return self._experiment.breakdowns.clone()

    @property
    def failures(self) -> dict[str, str]:
        """The error of each model that failed."""
        return self._experiment.failures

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
            write_splits(self._experiment, split)
        if json is not None:
            write_json(self._experiment, self._conclusion, self._reading, json)
        if per_user is not None:
            write_per_user(self._experiment, per_user)
        if report is not None:
            write_report(self._experiment, self._conclusion, report)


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
    image_model: _Path | None = DEFAULT_IMAGE_MODEL,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Hold out users and items, fit each model on the rest, and see how well it serves them.

    A model is a name, a spec such as `"ginrec:recipe=paper"`, or a `Model`, and `popular` is always
    added (`average`, for ratings). The other arguments are the flags of `newcomer evaluate`.
    """
    defaults = find_protocol(protocol)
    k = defaults.k if k is None else k
    config = EvaluationConfig.of(
        task=task,
        protocol=protocol,
        split=split,
        cold_share=cold_share,
        repeats=repeats,
        seed=seed,
        k=tuple(dict.fromkeys(k)) if isinstance(k, Iterable) else (k,),
    )
    specs = [models] if isinstance(models, str | Model) else list(models)
    chosen, unloaded = load_models([*(specs or defaults.models), *defaults.baselines], config)
    dataset = read(sources, **reading)
    splits = make_splits(dataset, config)
    given = {"text_model": text_model, "image_model": image_model}
    encoders = {name: None if model is None else str(model) for name, model in given.items()}
    # Splitting is quick, so bad input has been refused before the encoders load.
    encoded, federated_splits = dataset, splits
    if any(model.reads_text for model in chosen.values()):
        encoded = with_text(dataset, encoders["text_model"])
        if any(model.federated for model in chosen.values()):
            federated_splits = make_splits(encoded, config)
        if any(model.reads_pictures for model in chosen.values()):
            encoded = with_vectors(encoded, image_model)
        splits = make_splits(encoded, config)
    runs = {
        label: [
            run_model(m, part, config) for part in (federated_splits if m.federated else splits)
        ]
        for label, m in chosen.items()
    }
    experiment = Experiment(dataset, config, splits, chosen, runs, unloaded)
    for label, error in experiment.failures.items():
        warn(f"{label} failed, and the others went on: {error}")
    how = {
        "sources": [str(s) if isinstance(s, str | PathLike) else "(frames)" for s in sources],
        **dict.fromkeys(ReadOptions.__annotations__),
        **checked(reading),
        **encoders,
    }
    return Evaluation(experiment, how, partial(_fit_call, sources, checked(reading), encoders))


def _fit_call(
    sources: Sequence[Source], reading: ReadOptions, encoders: dict[str, str | None], model: Model
) -> str:
    given: dict[str, object] = {"model": model}
    if is_registered(model):
        given["model"] = to_spec(model)
        given |= {"task": model.task} if model.task != "ranking" else {}
        given |= {"seed": model.seed} if model.seed else {}
    given |= {key: value for key, value in reading.items() if value not in (None, [], {})}
    defaults = {"text_model": DEFAULT_TEXT_MODEL, "image_model": DEFAULT_IMAGE_MODEL}
    given |= {name: value for name, value in encoders.items() if value != defaults[name]}
    words = [repr(fspath(s)) if isinstance(s, str | PathLike) else "frames" for s in sources]
    words += [f"{key}={value!r}" for key, value in given.items()]
    return f"recommender = newcomer.fit({', '.join(words)})"
