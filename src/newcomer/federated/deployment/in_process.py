"""A whole run in one process: the real server and nodes, with every message kept."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.federated.deployment.keys import NodeKey, ServerKeys, make_keys
from newcomer.federated.deployment.messages import deployable
from newcomer.federated.deployment.node import FederatedNode
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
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
