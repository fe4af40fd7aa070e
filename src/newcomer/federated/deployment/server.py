"""The side that holds the catalogue and the shared model, and never a history."""

import math
import secrets
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography import x509

from newcomer.core.catalog import Column, Kind, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.fingerprint import fingerprint
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.core.stored import Stored
from newcomer.core.subprocesses import run_in_subprocess
from newcomer.data.text import is_a_model, with_text
from newcomer.federated.deployment.federation import ClientSampler, Observer, RemoteFederation
from newcomer.federated.deployment.keys import ServerKeys
from newcomer.federated.deployment.messages import Hello, LogMessage, NodeInfo, RunConfig, Shutdown
from newcomer.federated.deployment.pool import Link, NodePool, NodeTask
from newcomer.federated.deployment.status import RunStatus, note
from newcomer.federated.engine.server import Server, ServerState
from newcomer.federated.models.base import FederatedModel, FederatedScorer, Rounds
from newcomer.federated.models.fr_csu.cold import ColdClient
from newcomer.federated.models.fr_csu.earlier import EarlierModel
from newcomer.federated.models.fr_csu.model import FrCsu
from newcomer.federated.models.spending import NOTHING_SPENT
from newcomer.federated.privacy.group import Group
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
    earlier: EarlierModel | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.hold_out < 1:
            cure = "Give a share from 0 to below 1, such as 0.1."
            raise InputError(f"--hold-out cannot be {self.hold_out:g}", cure)

    def terms(self) -> dict[str, object]:
        """By name, all that must be the same when a run resumes."""
        model = {"model": self.model.name, **self.model.model_dump(mode="json")}
        earlier = self.earlier and self.earlier.fingerprint
        given = {name: value for name, value in vars(self).items() if name != "earlier"}
        return given | model | {"earlier_model": earlier}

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
    """A folder from which a run resumes: its configuration, the latest state, and a masked sum."""

    def __init__(self, out: Path, options: RunOptions, catalogue: Dataset) -> None:
        self.folder = out.with_name(f"{out.name}.checkpoint")
        self._start, self._round = self.folder / "start", self.folder / "round"
        self.pending = self.folder / "sum"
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
        for path in (self._start, self._round, self.pending, *self.folder.glob(".newcomer-*.part")):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


_VALIDATIONS = 10


@dataclass(frozen=True)
class NetworkOptions:
    """Where nodes find the server, and how it waits for them."""

    keys: Path
    host: str
    port: int
    quorum: int | None
    deadline: float

    def __post_init__(self) -> None:
        if not 0 < self.deadline < math.inf:
            raise InputError(f"--deadline cannot be {self.deadline:g}", "Give seconds, above 0.")


def group_of(keys: ServerKeys, quorum: int | None = None) -> Group:
    """By default, with the least quorum that protects its nodes. If none does, one is enough."""
    group = Group(keys.node_certificates)
    if quorum is None:
        quorum = group.least_quorum if group.least_quorum <= len(group) else 1
    if not 1 <= quorum <= len(group):
        cure = f"Give a number from 1 to {len(group)}, which is how many nodes have keys."
        raise InputError(f"--quorum cannot be {quorum}", cure)
    return replace(group, quorum=quorum)


def run_server(
    catalogue: Dataset, options: RunOptions, network: NetworkOptions, out: Path
) -> Recommender:
    from newcomer.federated.deployment.flower.superlink import SuperLink

    keys = ServerKeys.read(network.keys)
    group = group_of(keys, network.quorum)
    run, link = ServerRun(catalogue, options, group, out), SuperLink(keys)
    with link.listening(network.host, network.port) as port:
        note(_banner(network.host, port, keys, group))
        try:
            return run.train(link, network.deadline)
        except KeyboardInterrupt:
            note("Stopped. The same command resumes after the last round that was done.")
            raise


class ServerRun:
    """A run that begins, or goes on from the checkpoint beside `out`."""

    def __init__(self, catalogue: Dataset, options: RunOptions, group: Group, out: Path) -> None:
        self._catalogue, self._options, self._group, self._out = catalogue, options, group, out
        self._checkpoint, self._status = ServerCheckpoint(out, options, catalogue), RunStatus()
        self._config, self._resumed = self._checkpoint.load()
        if options.earlier:
            # Another catalogue is refused before any node spends its budget.
            options.earlier.rows_in(catalogue.catalog)

    def train(self, link: Link, deadline: float, observer: Observer | None = None) -> Recommender:
        pool = NodePool(link, self._status, self._group.quorum, deadline)
        try:
            config = replace(self._config or self._begin(pool), group=self._group)
            return self._train(pool, config, observer)
        except InputError as error:
            present = [name for name, mailbox in link.mailboxes.items() if mailbox.connection]
            pool.gather(NodeTask.sending(LogMessage(error.cause, is_final=True)), present, quorum=0)
            raise

    def _begin(self, pool: NodePool) -> RunConfig:
        options, catalogue = self._options, self._catalogue
        if options.model.reads_text and is_a_model(options.text_model):
            # The text model would stay in memory for the whole run.
            catalogue = run_in_subprocess(with_text, catalogue, options.text_model)
        hello = NodeTask(lambda _: Hello(self._group), lambda _, reply: NodeInfo.decode(reply)[0])
        nodes = pool.gather(hello, awaited=pool.link.mailboxes).values()
        self._checkpoint.begin(config := options.configure(catalogue, nodes))
        return config

    def _train(self, pool: NodePool, config: RunConfig, observer: Observer | None) -> Recommender:
        model, resumed, checkpoint = config.model, self._resumed, self._checkpoint
        sampler = resumed.sampler if resumed else ClientSampler.empty(model.seed)
        status, before = self._status, resumed.server.done if resumed else 0
        federation = RemoteFederation(pool, config, sampler, status, checkpoint.pending, observer)

        def save(state: ServerState) -> None:
            checkpoint.save(state, sampler)
            status.advance(config, state.done)

        server = Server(federation, resumed.server if resumed else None, save)
        if resumed:
            note(f"Resuming after round {before} of {config.rounds}.")
        if before < config.rounds:
            pool.gather(NodeTask.sending(None), awaited=federation.members())
        for snapshot in self._rounds(config, server):
            checkpoint.save(server.state, sampler)
            done, apart = server.done, math.ceil(config.rounds / _VALIDATIONS)
            # The nodes may have validated the round that is resumed, and will not do so twice.
            if done > before and (done % apart == 0 or done == config.rounds):
                status.validated(config, done, federation.validate(done, snapshot()))
            status.advance(config, done)

        is_private = config.is_private and sampler.largest_epsilon < math.inf
        shutdown = self._shutdown(snapshot(), sampler.largest_epsilon if is_private else None)
        recommender = shutdown.recommender(config)
        recommender.save(self._out)
        members = federation.members()
        acknowledged = pool.gather(
            NodeTask.sending(shutdown), members, quorum=0, wanted=config.group.quorum
        )
        if missing := [name for name in members if name not in acknowledged]:
            cure = f"Send them {self._out}, or give this command again when they are back."
            warn(f"These nodes did not get the model: {some_of(missing)}. {cure}")
        else:
            checkpoint.remove()
        return recommender

    def _rounds(self, config: RunConfig, server: Server) -> Rounds:
        if isinstance(config.model, FrCsu):
            return config.model.train(config.public, server, self._options.earlier)
        return config.model.train(config.public, server)

    def _shutdown(self, scorer: FederatedScorer, epsilon: float | None) -> Shutdown:
        """`epsilon` is the nodes'. The model's covers the runs that it continues, too."""
        earlier = self._options.earlier
        spent = earlier.spending if earlier else NOTHING_SPENT
        if epsilon is None or spent is None:
            return Shutdown(scorer, None)
        spent = spent.after_federation(self._authority(), epsilon)
        if isinstance(scorer, ColdClient):
            scorer = replace(scorer, spending=spent)
        return Shutdown(scorer, spent.epsilon, spent.delta)

    def _authority(self) -> str:
        """It names the federation, and stays when nodes are added or revoked."""
        certificate = next(iter(self._group.certificates.values()))
        return x509.load_pem_x509_certificate(certificate.encode()).issuer.rfc4514_string()


def _banner(host: str, port: int, keys: ServerKeys, group: Group) -> str:
    url = f"https://{f'[{host}]' if ':' in host else host}:{port}"
    sums = f"Only sums over {group.quorum} nodes or more can be read."
    if not group.protects():
        sums = (
            f"Secure aggregation needs a quorum of {group.least_quorum}. So each "
            "node adds all its own noise, or needs --trust-server."
        )
    elif keys.holds_secrets:
        sums += " That needs authority.pem and the .key files to be kept from this machine."
    return (
        f"Listening at {url}, with a certificate for {', '.join(keys.addresses)}. "
        f"Nodes with keys: {len(group)}, quorum: {group.quorum}.\n{sums}"
    )
