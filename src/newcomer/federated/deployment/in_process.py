"""A whole run in one process: the real server and nodes, with every message kept."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.federated.deployment.keys import NodeKey, ServerKeys, make_keys
from newcomer.federated.deployment.messages import (
    RunConfig,
    ServerMessage,
    TaskMessage,
    deployable,
    shaped,
)
from newcomer.federated.deployment.node import FederatedNode
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
from newcomer.federated.deployment.protocol import MASKED, Contribute, Upload
from newcomer.federated.deployment.server import RunOptions, ServerRun, group_of
from newcomer.federated.models.base import FederatedModel
from newcomer.recommender.recommender import Recommender
from newcomer.storage.packing import Arrays

# Every reply is there at once.
_DEADLINE = 600


@dataclass
class DirectMailbox:
    reply_to: Callable[[bytes], bytes]
    connection: str = "direct"
    reply: bytes | None = None

    def collect(self) -> bytes | None:
        reply, self.reply = self.reply, None
        return reply


class DirectLink:
    """A `Link` with no network. `messages` has each node's name, its message and its reply."""

    def __init__(self, nodes: Mapping[str, Callable[[bytes], bytes]]) -> None:
        self.mailboxes = {name: DirectMailbox(reply_to) for name, reply_to in nodes.items()}
        self.largest_update = 0
        self.messages: list[tuple[str, bytes, bytes]] = []

    def send(self, node: str, payload: bytes) -> None:
        mailbox = self.mailboxes[node]
        mailbox.reply = mailbox.reply_to(payload)
        self.messages.append((node, payload, mailbox.reply))

    def wait(self, seconds: float) -> None:
        time.sleep(0)


class Recording(NamedTuple):
    """All that the server has had: every message, and the `sums` that it unmasked, by task."""

    recommender: Recommender
    messages: list[tuple[str, bytes, bytes]]
    sums: list[tuple[str, Arrays]]

    @property
    def config(self) -> RunConfig:
        return next(m for _, m, _ in self._decoded() if isinstance(m, RunConfig))

    @property
    def requests(self) -> list[TaskMessage]:
        """What the first node was asked, for each of the `sums`."""
        first = self.messages[0][0]
        works = (m.work for n, m, _ in self._decoded() if n == first and isinstance(m, Contribute))
        return [work for work in works if isinstance(work, TaskMessage)]

    @property
    def uploads(self) -> Iterator[tuple[str, str, Arrays]]:
        """Each task and node, and its masked upload, read as if it were a sum."""
        config = self.config
        for node, message, reply in self._decoded():
            match message:
                case Contribute(TaskMessage() as work, _, ring):
                    counts = ring.counts(ring.unpacked(Upload.decode(reply)[1][MASKED]))
                    shapes = config.sum_shapes(work.task, work.shared)
                    yield work.task, node, shaped(counts.astype(float) * ring.step, shapes)

    def _decoded(self) -> Iterator[tuple[str, object, bytes]]:
        return ((node, ServerMessage.decode(sent), reply) for node, sent, reply in self.messages)


def run_in_process(
    model: FederatedModel, dataset: Dataset, homes: Sequence[Ints], epsilon: float | None
) -> Recording:
    """The node named node-n has the users `homes[n - 1]`, and this budget."""
    usual = {name: type(model).model_fields[name].default for name in model.only_simulated}
    options = RunOptions(deployable(model.model_copy(update=usual)), "none")
    if scale := dataset.scale:
        options = RunOptions(options.model, "none", (scale.low, scale.high), scale.liked_from)
    with tempfile.TemporaryDirectory() as scratch:
        nodes, sums = {}, list[tuple[str, Arrays]]()
        for key, users in zip(make_keys(Path(scratch), len(homes)), homes, strict=True):
            (folder := key.with_suffix("")).mkdir()
            local, policy = dataset.take_users(users), PrivacyPolicy(folder, Protection(epsilon))
            node = FederatedNode(local, key.name, NodeKey.read(key), policy, folder / "model")
            nodes[key.stem] = node.reply_to
        group, link = group_of(ServerKeys.read(Path(scratch))), DirectLink(nodes)
        run = ServerRun(dataset, options, group, Path(scratch, "model"))
        recommender = run.train(link, _DEADLINE, lambda task, total: sums.append((task, total)))
    return Recording(recommender, link.messages, sums)
