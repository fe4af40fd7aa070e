"""The side that holds the catalogue and the shared model, and never a history."""

import math
import secrets
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from newcomer.core.catalog import Column, Kind, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.fingerprint import fingerprint
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.core.stored import Stored
from newcomer.core.subprocesses import run_in_subprocess
from newcomer.data.text import is_a_model, with_text
from newcomer.federated.deployment.federation import ClientSampler, RemoteFederation
from newcomer.federated.deployment.flower.superlink import SuperLink
from newcomer.federated.deployment.keys import ServerKeys
from newcomer.federated.deployment.messages import Hello, LogMessage, NodeInfo, RunConfig, Shutdown
from newcomer.federated.deployment.pool import NodePool, NodeTask
from newcomer.federated.deployment.status import RunStatus, note
from newcomer.federated.engine.server import Server, ServerState
from newcomer.federated.models.base import FederatedModel
from newcomer.recommender.recommender import Recommender
from newcomer.storage import record_file


@dataclass(frozen=True)
class RunOptions:
    """What the operator asks for. `hold_out` is the share of users who only validate."""

    model: FederatedModel
    text_model: str
    scale: tuple[float, float] | None = None
    liked_from: float | None = None
    hold_out: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.hold_out < 1:
            cure = "Give a share from 0 to below 1, such as 0.1."
            raise InputError(f"--hold-out cannot be {self.hold_out:g}", cure)

    def terms(self) -> dict[str, object]:
        """By name, all that must be the same when a run resumes."""
        model = {"model": self.model.name, **self.model.model_dump(mode="json")}
        return vars(self) | model

    def configure(self, catalogue: Dataset, nodes: Collection[NodeInfo]) -> RunConfig:
        columns = {name: Column.of(kind, []) for name, kind in _kinds(nodes).items()}
        nobody = replace(Profiles.liking([]), attributes=Table(0, columns))
        dataset = Dataset(catalogue.catalog, nobody, scale=self._scale(nodes))
        epsilon = max((node.epsilon for node in nodes if node.epsilon), default=None)
        settings = self.model.model_dump(mode="json") | {"epsilon": epsilon}
        run, is_private = secrets.token_hex(16), all(node.epsilon for node in nodes)
        return RunConfig(run, self.model.name, settings, dataset, self.hold_out, is_private)

    def _scale(self, nodes: Collection[NodeInfo]) -> Scale | None:
        """A node with few ratings guesses too small a scale, so the widest guess is taken."""
        guesses = [node.scale for node in nodes if node.scale and node.scale[0] < node.scale[1]]
        ends = self.scale or max(guesses, key=lambda ends: (ends[1], -ends[0]), default=None)
        if ends is None:
            if self.model.task == "rating":
                raise InputError("no node has ratings to learn from", "Leave out --task.")
            return None
        low, high = ends
        if self.liked_from is not None and not low <= self.liked_from <= high:
            cause = f"--liked-from {self.liked_from:g} is outside the scale of {low:g} to {high:g}"
            raise InputError(cause, "Give the lowest rating that is a like, or a --scale.")
        return Scale(low, high, self.liked_from)


def _kinds(nodes: Collection[NodeInfo]) -> dict[str, Kind]:
    """Where nodes read a column differently, the kind that it has for most users."""
    votes = Counter[tuple[str, Kind]]()
    for node in nodes:
        votes.update(dict.fromkeys(node.columns.items(), node.users))
    kinds: dict[str, Kind] = {}
    for (name, kind), _ in votes.most_common():
        kinds.setdefault(name, kind)
    return kinds


@dataclass(frozen=True, eq=False)
class RunStart(Stored):
    terms: dict[str, object]
    config: RunConfig


@dataclass(frozen=True, eq=False)
class RunProgress(Stored):
    server: ServerState
    sampler: ClientSampler


class ServerCheckpoint:
    """A folder from which a run resumes: its configuration, and the latest round's state."""

    def __init__(self, out: Path, options: RunOptions, catalogue: Dataset) -> None:
        self.folder = out.with_name(f"{out.name}.checkpoint")
        self._start, self._round = self.folder / "start", self.folder / "round"
        self._terms = options.terms() | {"catalogue": fingerprint(catalogue.catalog)}

    def load(self) -> tuple[RunConfig | None, RunProgress | None]:
        afresh = f"remove {self.folder} to start afresh."
        start = record_file.load(self._start, RunStart, f"Restore it, or {afresh}")
        if start is None:
            return None, None
        if changed := [name for name, now in self._terms.items() if start.terms.get(name) != now]:
            cause = f"holds an unfinished run with another {changed[0].replace('_', ' ')}"
            cure = f"Give the command that began it, or {afresh}"
            raise InputError(cause.replace("another rounds", "other rounds"), cure, self.folder)
        return start.config, record_file.load(self._round, RunProgress, f"Restore it, or {afresh}")

    def begin(self, config: RunConfig) -> None:
        self.remove()
        self.folder.mkdir(0o700, exist_ok=True)
        record_file.save(self._start, RunStart(self._terms, config))

    def save(self, server: ServerState, sampler: ClientSampler) -> None:
        record_file.save(self._round, RunProgress(server, sampler))

    def remove(self) -> None:
        for path in (self._start, self._round, *self.folder.glob(".newcomer-*.part")):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


_VALIDATIONS = 10


@dataclass(frozen=True)
class NetworkOptions:
    """Where nodes find the server, and how it waits for them. By default, half are a quorum."""

    keys: Path
    host: str
    port: int
    quorum: int | None
    deadline: float

    def quorum_of(self, nodes: int) -> int:
        if not 0 < self.deadline < math.inf:
            raise InputError(f"--deadline cannot be {self.deadline:g}", "Give seconds, above 0.")
        quorum = math.ceil(nodes / 2) if self.quorum is None else self.quorum
        if not 1 <= quorum <= nodes:
            cure = f"Give a number from 1 to {nodes}, which is how many nodes have keys."
            raise InputError(f"--quorum cannot be {quorum}", cure)
        return quorum


def run_server(
    catalogue: Dataset, options: RunOptions, network: NetworkOptions, out: Path
) -> Recommender:
    keys = ServerKeys.read(network.keys)
    quorum = network.quorum_of(len(keys.nodes))
    checkpoint = ServerCheckpoint(out, options, catalogue)
    config, resumed = checkpoint.load()
    link, status = SuperLink(keys), RunStatus()
    with link.listening(network.host, network.port) as port:
        note(_banner(network.host, port, keys, quorum))
        pool = NodePool(link, status, quorum, network.deadline)
        try:
            if config is None:
                checkpoint.begin(config := _configure(pool, options, catalogue))
            return _train(pool, config, resumed, checkpoint, status, out)
        except InputError as error:
            present = [name for name, mailbox in link.mailboxes.items() if mailbox.connection]
            pool.gather(NodeTask.sending(LogMessage(error.cause, is_final=True)), present, quorum=0)
            raise
        except KeyboardInterrupt:
            note("Stopped. The same command resumes after the last round that was done.")
            raise


def _configure(pool: NodePool, options: RunOptions, catalogue: Dataset) -> RunConfig:
    if options.model.reads_text and is_a_model(options.text_model):
        # The text model would stay in memory for the whole run.
        catalogue = run_in_subprocess(with_text, catalogue, options.text_model)
    hello = NodeTask(lambda _: Hello(), lambda _, reply: NodeInfo.decode(reply)[0])
    return options.configure(catalogue, pool.gather(hello, awaited=pool.link.mailboxes).values())


def _train(
    pool: NodePool,
    config: RunConfig,
    resumed: RunProgress | None,
    checkpoint: ServerCheckpoint,
    status: RunStatus,
    out: Path,
) -> Recommender:
    model = config.model
    sampler = resumed.sampler if resumed else ClientSampler.empty(model.seed)
    federation = RemoteFederation(pool, config, sampler, status)
    server = Server(federation, resumed.server if resumed else None)
    if resumed:
        note(f"Resuming after round {resumed.server.done} of {model.rounds}.")
    if not resumed or resumed.server.done < model.rounds:
        pool.gather(NodeTask.sending(None), awaited=federation.members())
    for snapshot in model.train(config.public, server):
        checkpoint.save(server.state, sampler)
        if server.done % math.ceil(model.rounds / _VALIDATIONS) == 0 or server.done == model.rounds:
            status.validated(config, server.done, federation.validate(server.done, snapshot()))
        status.advance(config, server.done)

    is_private = config.is_private and sampler.largest_epsilon < math.inf
    shutdown = Shutdown(snapshot(), sampler.largest_epsilon if is_private else None)
    recommender = shutdown.recommender(config)
    recommender.save(out)
    members = federation.members()
    acknowledged = pool.gather(NodeTask.sending(shutdown), awaited=members, quorum=0)
    if missing := [name for name in members if name not in acknowledged]:
        cure = f"Send them {out}, or give this command again when they are back."
        warn(f"These nodes did not get the model: {some_of(missing)}. {cure}")
    else:
        checkpoint.remove()
    return recommender


def _banner(host: str, port: int, keys: ServerKeys, quorum: int) -> str:
    url = f"https://{f'[{host}]' if ':' in host else host}:{port}"
    return (
        f"Listening at {url}, with a certificate for {', '.join(keys.addresses)}. "
        f"Nodes with keys: {len(keys.nodes)}, quorum: {quorum}."
    )
