"""One refit: the model file's data and the store's, a new fit, and its test."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, collected_warnings
from newcomer.core.model import Model
from newcomer.core.scale import FIVE_STARS
from newcomer.data.changes import with_export
from newcomer.data.duplicates import are_counted
from newcomer.data.options import with_recorded
from newcomer.data.reading import extend
from newcomer.data.service_export import ServiceExport
from newcomer.data.vectors import for_refit
from newcomer.evaluation.backtest import Backtest
from newcomer.evaluation.replay import MOST_USERS
from newcomer.evaluation.statistics import FEWEST_USERS
from newcomer.recommender.fitting import check_enough, fit_dataset
from newcomer.recommender.large_jobs import on_disk_if_large
from newcomer.recommender.recommender import Recommender
from newcomer.service.export import read_export
from newcomer.service.refit.files import Original, check_refittable, install, refit_lease
from newcomer.service.refit.records import Refit, recorded
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

# At most this share of the new events is kept out of the fit, to test it.
_TEST_SHARE = 0.2


def refit(model: Path, state: str, out: Path, *, force: bool = False) -> Refit:
    """What the command does. It waits for any other refit on the same store."""
    if out.exists() and not out.is_file():
        raise InputError("is not a plain file", "Give --out a file's name.", out)
    try:
        with closing(Store(state, create=False)) as store, refit_lease(store, out):
            original = Original.read(model)
            check_refittable(original.fitted.model, model)
            return recorded(store, lambda: train_and_install(original, store, out, force=force))
    except UnavailableError as error:
        raise InputError(str(error), "Try again once it is back.") from error


def train_and_install(original: Original, store: Store, out: Path, *, force: bool) -> Refit:
    export = read_export(store).without_dropped(with_recorded({}, original.fitted.dataset.reading))
    with on_disk_if_large(original.fitted.dataset):
        new, outcome = _trained(original.fitted, export, force=force)
    if outcome.is_written and not install(new, original, store, out):
        message = "The model file was replaced meanwhile, so the new fit was dropped."
        return outcome._replace(outcome="superseded", message=message)
    return outcome


def _trained(
    fitted: Recommender, export: ServiceExport, *, force: bool
) -> tuple[Recommender, Refit]:
    """The very fit that was tested is returned, with the test's events added as `add` does."""
    model = fitted.model

    def untested(why: str) -> tuple[Recommender, Refit]:
        return _fit(model, extend(fitted.dataset, export).dataset), Refit("untested", why)

    if force:
        return untested("The new fit was not tested.")
    # The whole export gives each of these warnings again.
    with collected_warnings():
        earlier = replace(export, events=export.events[: _test_start(fitted.dataset, export)])
        old = fitted.extended(extend(fitted.dataset, earlier))
        scale = old.dataset.scale or export.scale or FIVE_STARS
        test = Backtest.of(
            model, old.dataset, *with_export(replace(old.dataset, scale=scale), export)
        )
    if test.user_count < FEWEST_USERS:
        return untested("Too few users have new events to test the new fit on.")

    new = _fit(model, old.dataset)
    before, after, is_worse = test.compare(old.scorer, new.scorer)
    metric, users = test.config.headline, test.user_count
    verdict = "is clearly worse" if is_worse else "passed its test"
    message = (
        f"The new fit {verdict}. On the latest events of {users:,} users, "
        f"its {metric.upper()} is {after:.3f}, and the old one's {before:.3f}."
    )
    outcome = Refit("worse" if is_worse else "passed", message, metric, users, before, after)
    return new.extended(extend(new.dataset, export)), outcome


def _test_start(dataset: Dataset, export: ServiceExport) -> int:
    """The row of the export from which on its events are for the test."""
    events = export.table()
    new = np.flatnonzero(~are_counted(dataset, events))
    latest_first = new[::-1][: int(_TEST_SHARE * len(new))]
    _, firsts = np.unique(events.users.codes[latest_first], return_index=True)
    if len(firsts) > MOST_USERS:
        latest_first = latest_first[: np.sort(firsts)[MOST_USERS]]
    return int(latest_first.min(initial=len(events)))


def _fit(model: Model, dataset: Dataset) -> Recommender:
    check_enough(dataset, model)
    return fit_dataset(model, for_refit(dataset) if model.reads_pictures else dataset)
