"""Work that is too large for one process's memory or cores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from newcomer.core.cpus import thread_count
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.scratch import scratch_folder
from newcomer.core.workers import FEWEST_EVENTS, Workers, events_a_task
from newcomer.data.chunks import rows_in
from newcomer.data.large_logs import read_in_chunks
from newcomer.data.options import ReadOptions
from newcomer.data.reading import read
from newcomer.data.sources import Source, possible_logs

# A log is read at once if it would make no more chunks than this.
_FEW_CHUNKS = 2


@contextmanager
def dataset_of(
    sources: Sequence[Source], reading: ReadOptions, cluster: str | None
) -> Iterator[Dataset]:
    """A large log is read in chunks, and within the block a fit keeps its shards on the disk."""
    rows = rows_in(possible_logs(sources)) / _FEW_CHUNKS
    if cluster is None and (rows <= FEWEST_EVENTS or rows <= events_a_task(1)):
        yield read(sources, **reading)
        return
    with workers_for(cluster) as workers, workers.in_use():
        yield read_in_chunks(sources, reading, workers)


@contextmanager
def workers_for(cluster: str | None) -> Iterator[Workers]:
    """A cluster's, or else threads. They have a scratch folder."""
    if cluster is not None and not (find_spec("distributed") and find_spec("cryptography")):
        raise InputError("--cluster needs Dask", 'Install it with pip install "newcomer[cluster]".')
    with scratch_folder() as folder:
        if cluster is None:
            yield Workers.threads(thread_count(), folder)
        else:
            from newcomer.cluster.dask_workers import connected

            with connected(cluster, folder) as workers:
                yield workers
