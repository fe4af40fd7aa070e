"""A recorded run, read as a curious server would read it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.federated.deployment.in_process import Recording
from newcomer.federated.deployment.messages import (
    RunConfig,
    ServerMessage,
    TaskMessage,
    shaped,
    shapes_of,
)
from newcomer.federated.deployment.protocol import MASKED, Contribute, Disclosure, Unmask, Upload
from newcomer.federated.engine.client import Clients, run_clients
from newcomer.federated.engine.messages import TRAIN, as_arrays
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.privacy import masks, shamir
from newcomer.federated.privacy.mechanisms import Clipping
from newcomer.federated.privacy.ring import Ring
from newcomer.storage.packing import Arrays


class Round(NamedTuple):
    """One secure sum. By node: the reply with its upload, and the shares that it disclosed."""

    request: TaskMessage
    ring: Ring
    replies: dict[str, bytes]
    disclosed: dict[str, dict[str, str]]
    total: Arrays

    def upload_of(self, node: str) -> Arrays:
        """Less the node's own mask, whose seed the server is told. Only its peers' masks remain."""
        ring, holders = self.ring, enumerate(sorted(self.replies))
        seed = shamir.combine({n: bytes.fromhex(self.disclosed[name][node]) for n, name in holders})
        words = ring.unpacked(Upload.decode(self.replies[node])[1][MASKED])
        counts = ring.counts(words - masks.mask(seed, ring.words))
        return shaped(counts * np.float64(ring.step), shapes_of(self.total))


@dataclass(frozen=True)
class Transcript:
    """Of a run in which no node dropped out."""

    recording: Recording

    @cached_property
    def config(self) -> RunConfig:
        return next(sent for _, sent, _ in self._exchanges() if isinstance(sent, RunConfig))

    def rounds(self) -> Iterator[Round]:
        totals, replies = iter(self.recording.sums), {}
        for kind, step in groupby(self._exchanges(), lambda exchange: type(exchange[1])):
            if kind is Contribute:
                for node, asked, reply in step:
                    assert isinstance(asked, Contribute)
                    replies[node], work, ring = reply, asked.work, asked.ring
            elif kind is Unmask and isinstance(work, TaskMessage):
                shares = {node: Disclosure.decode(reply)[0].shares for node, _, reply in step}
                yield Round(work, ring, {**replies}, shares, next(totals)[1])

    def plain_answer(self, request: TaskMessage, users: Dataset) -> Arrays:
        """What these users would answer with no mask and no noise."""
        config, events = self.config, self.config.public.feedback.events(users.profiles)
        if isinstance(task := config.tasks[request.task], SumTask):
            return task.total(request.shared, events)
        training, rng = config.tasks[TRAIN], ClientRng.by_id(config.model.seed, users.users)
        assert not isinstance(training, SumTask)
        clients = Clients(events, rng).prepared_for(training)
        clipping, everyone = Clipping(config.bounds(request.task).length), np.arange(len(clients))
        return as_arrays(run_clients(task, request.request(), clients, everyone, clipping).sums)

    def _exchanges(self) -> Iterator[tuple[str, object, bytes]]:
        for node, sent, reply in self.recording.messages:
            yield node, ServerMessage.decode(sent), reply
