"""Work that is too large for one process's memory or cores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.cpus import thread_count
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import collected_warnings
from newcomer.core.extras import require
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.core.scratch import Kept, keep, scratch_folder
from newcomer.core.workers import FEWEST_EVENTS, Workers, events_a_task
from newcomer.data.chunks import rows_in
from newcomer.data.large_logs import read_in_chunks
from newcomer.data.options import ReadOptions
from newcomer.data.reading import read
from newcomer.data.sources import Source, possible_logs
from newcomer.recommender.context import ModelContext
from newcomer.recommender.pipeline import run
from newcomer.recommender.query import BatchQuery
from newcomer.recommender.recommender import Recommender
from newcomer.recommender.resolve import resolve
from newcomer.recommender.results import ListBatch, Rankings

# A log is read at once if it would make no more chunks than this.
_FEW_CHUNKS = 2
# Each task of lists opens the model again.
_TASKS_A_WORKER = 4


@contextmanager
def dataset_of(
    sources: Sequence[Source], reading: ReadOptions, cluster: str | None
) -> Iterator[Dataset]:
    """A large log is read in chunks, and within the block a fit keeps its shards on the disk."""
    if cluster is None and not _is_large(rows_in(possible_logs(sources))):
        yield read(sources, **reading)
        return
    with workers_for(cluster) as workers, workers.in_use():
        yield read_in_chunks(sources, reading, workers)


@contextmanager
def on_disk_if_large(dataset: Dataset) -> Iterator[None]:
    """Within the block, fits and exports keep a large data set's histories in files."""
    if not _is_large(len(dataset.profiles.items)):
        yield
        return
    with workers_for(None) as workers, workers.in_use():
        yield


def _is_large(events: int) -> bool:
    return events > _FEW_CHUNKS * FEWEST_EVENTS and events > _FEW_CHUNKS * events_a_task(1)


def recommend_all(recommender: Recommender, cluster: str, **keywords: Any) -> Rankings:
    """As `recommend_many` for every known user, with the lists made by a cluster's workers."""
    query, dataset = BatchQuery(**keywords), recommender.dataset
    resolved, known = resolve(recommender.context, query), dataset.named_users()
    with workers_for(cluster) as workers:
        fitted = keep((recommender.model, dataset, recommender.scorer), workers.folder)
        task = partial(_lists, fitted, replace(query, among=None), resolved.items)
        count = max(min(len(known), _TASKS_A_WORKER * workers.count), 1)
        parts = list(workers.map(task, np.array_split(known, count), "Making lists"))
    items, scores, personal, reasons = zip(*parts, strict=True)
    lists = ListBatch(np.concatenate(items), np.concatenate(scores), np.concatenate(personal))
    if query.explain:
        lists = lists._replace(reasons=[row for part in reasons for row in part])
    ids = [user.removeprefix(GUEST) for user in dataset.users.take(known)]
    return Rankings("user", ids, lists, dataset.catalog, resolved.columns)


def _lists(
    fitted: Kept[tuple[Model, Dataset, Scorer]], query: BatchQuery, items: Ints, users: Ints
) -> ListBatch:
    context = ModelContext(*fitted.get())
    # The caller has given them.
    with collected_warnings():
        resolved = resolve(context, query, items)
    return run(context, resolved._replace(people=context.dataset.profiles.take(users)))


@contextmanager
def workers_for(cluster: str | None) -> Iterator[Workers]:
    """A cluster's, or else threads. They have a scratch folder."""
    if cluster is not None:
        require("--cluster", "cluster", "dask", "distributed", "cryptography")
    with scratch_folder() as folder:
        if cluster is None:
            yield Workers.threads(thread_count(), folder)
        else:
            from newcomer.cluster.dask_workers import connected

            with connected(cluster, folder) as workers:
                yield workers
