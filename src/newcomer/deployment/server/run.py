"""A server's run, from the roll call to the farewell."""

import math
from dataclasses import dataclass
from pathlib import Path

from newcomer.core.apart import apart
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.data.text import is_a_model, with_text
from newcomer.deployment.flower.superlink import SuperLink
from newcomer.deployment.keys import ServerKeys
from newcomer.deployment.letters import Briefing, Farewell, Notice, RollCall
from newcomer.deployment.replies import Introduction
from newcomer.deployment.server.checkpoint import Checkpoint, RunSoFar
from newcomer.deployment.server.federation import RemoteFederation
from newcomer.deployment.server.fleet import Errand, Fleet
from newcomer.deployment.server.order import Order
from newcomer.deployment.server.roster import Roster
from newcomer.deployment.status import Status, note
from newcomer.federated.server import Server
from newcomer.recommender.recommender import Recommender

_VALIDATIONS = 10


@dataclass(frozen=True)
class Hosting:
    """Where nodes find the server, and how it waits for them. By default, half are a quorum."""

    keys: Path
    host: str
    port: int
    quorum: int | None
    deadline: float


def run_server(catalogue: Dataset, order: Order, hosting: Hosting, out: Path) -> Recommender:
    keys = ServerKeys.read(hosting.keys)
    quorum = _checked_quorum(hosting, len(keys.nodes))
    checkpoint = Checkpoint(out, order, catalogue)
    briefing, so_far = checkpoint.load()
    link, status = SuperLink(keys), Status()
    with link.listening(hosting.host, hosting.port) as port:
        note(_greeting(hosting.host, port, keys, quorum))
        fleet = Fleet(link, status, quorum, hosting.deadline)
        try:
            if briefing is None:
                checkpoint.begin(briefing := _call_the_roll(fleet, order, catalogue))
            return _train(fleet, briefing, so_far, checkpoint, status, out)
        except InputError as error:
            present = [name for name, mailbox in link.mailboxes.items() if mailbox.connection]
            fleet.gather(Errand.telling(Notice(error.cause, is_final=True)), present, quorum=0)
            raise
        except KeyboardInterrupt:
            note("Stopped. The same command resumes after the last round that was done.")
            raise


def _call_the_roll(fleet: Fleet, order: Order, catalogue: Dataset) -> Briefing:
    if order.model.reads_text and is_a_model(order.text_model):
        # The text model would stay in memory for the whole run.
        catalogue = apart(with_text, catalogue, order.text_model)
    call = Errand(lambda _: RollCall(), lambda _, reply: Introduction.opened(reply)[0])
    return order.briefing(catalogue, fleet.gather(call, awaited=fleet.link.mailboxes).values())


def _train(
    fleet: Fleet,
    briefing: Briefing,
    so_far: RunSoFar | None,
    checkpoint: Checkpoint,
    status: Status,
    out: Path,
) -> Recommender:
    model, mailboxes = briefing.model, fleet.link.mailboxes
    roster = so_far.roster if so_far else Roster.empty(model.seed)
    federation = RemoteFederation(fleet, briefing, roster, status)
    server = Server(federation, so_far.server if so_far else None)
    if so_far:
        note(f"Resuming after round {so_far.server.done} of {model.rounds}.")
    if not so_far or so_far.server.done < model.rounds:
        expected = [n for n, box in mailboxes.items() if box.connection or n in roster.budgets]
        fleet.gather(Errand.telling(None), awaited=expected)
    for standing in model.train(briefing.public, server):
        checkpoint.save(server.state, roster)
        if server.done % math.ceil(model.rounds / _VALIDATIONS) == 0 or server.done == model.rounds:
            status.validated(briefing, server.done, federation.validate(server.done, standing()))
        status.advance(briefing, server.done)

    is_private = briefing.is_private and roster.weakest < math.inf
    farewell = Farewell(standing(), roster.weakest if is_private else None)
    recommender = farewell.recommender(briefing)
    recommender.save(out)
    members = [n for n, box in mailboxes.items() if box.connection or n in roster.budgets]
    thanks = fleet.gather(Errand.telling(farewell), awaited=members, quorum=0)
    if missing := [name for name in members if name not in thanks]:
        cure = f"Send them {out}, or give this command again when they are back."
        warn(f"These nodes did not get the model: {some_of(missing)}. {cure}")
    else:
        checkpoint.remove()
    return recommender


def _checked_quorum(hosting: Hosting, nodes: int) -> int:
    if not 0 < hosting.deadline < math.inf:
        raise InputError(f"--deadline cannot be {hosting.deadline:g}", "Give seconds, above 0.")
    quorum = math.ceil(nodes / 2) if hosting.quorum is None else hosting.quorum
    if not 1 <= quorum <= nodes:
        cure = f"Give a number from 1 to {nodes}, which is how many nodes have keys."
        raise InputError(f"--quorum cannot be {quorum}", cure)
    return quorum


def _greeting(host: str, port: int, keys: ServerKeys, quorum: int) -> str:
    url = f"https://{f'[{host}]' if ':' in host else host}:{port}"
    return (
        f"Listening at {url}, with a certificate for {', '.join(keys.addresses)}. "
        f"Nodes with keys: {len(keys.nodes)}, quorum: {quorum}."
    )
