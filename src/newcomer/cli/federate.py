"""`newcomer federate`: the keys, the server, a node, and a demo of them all."""

import math
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from newcomer.cli import options
from newcomer.cli.outputs import check_output, conclude, is_stream
from newcomer.cli.reading import reads
from newcomer.core.errors import InputError
from newcomer.core.extras import require
from newcomer.data.options import ReadOptions

if TYPE_CHECKING:
    from newcomer.federated.deployment.server import RunOptions
    from newcomer.recommender.recommender import Recommender

federate = typer.Typer(
    help="Train across machines that keep their own histories.", no_args_is_help=True
)

_MOST_KEYS, _MOST_DEMO_NODES = 10_000, 32
_DEMO_MEMBER = (
    "from newcomer.federated.deployment.processes import stop_with_parent; stop_with_parent();"
    "from newcomer.cli.app import main; main()"
)
_PROGRAM = (sys.executable, "-P", "-c", _DEMO_MEMBER)

Nodes = Annotated[int, Option("--nodes", metavar="N", help="How many nodes there are.")]
Rounds = Annotated[
    int | None, Option("--rounds", metavar="T", help="By default, as suits the model.")
]
Epsilon = Annotated[
    float | None,
    Option("--epsilon", metavar="E", help="Add noise, within this privacy budget for each user."),
]
HoldOut = Annotated[
    float,
    Option("--hold-out", metavar="SHARE", help="Of the users: they validate, and do not train."),
]


@federate.callback()
def _before(context: typer.Context) -> None:
    from newcomer.federated.deployment.processes import interruptible_once

    context.with_resource(interruptible_once())


@federate.command()
def keys(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where the keys go, or already are.")],
    nodes: Nodes,
    addresses: Annotated[
        list[str] | None,
        Option("--address", metavar="HOST", help="A name or IP by which nodes reach the server."),
    ] = None,
) -> None:
    """Make the certificates, and a key for each node. Run it again to add nodes or addresses."""
    _need_flower()
    from newcomer.federated.deployment.keys import ServerKeys, make_keys

    _check_nodes(nodes, _MOST_KEYS)
    new = [path.name for path in make_keys(folder, nodes, addresses or ())]
    made = " to ".join(dict.fromkeys(new[:1] + new[-1:])) or "none"
    conclude(
        f"New keys in {folder}: {made}. Give each node its own .key file, and nothing else.\n"
        f"Nodes can reach the server as {', '.join(ServerKeys.read(folder).addresses)}. "
        "Add other addresses with --address."
    )


@federate.command()
@reads(without=("drop_users", "guests", "event_weights", "unrated", "dates"))
def server(
    catalogue: Annotated[Path, Argument(metavar="CATALOGUE", help="A folder with items.csv.")],
    keys: Annotated[Path, Option("--keys", metavar="FOLDER", help="What `federate keys` made.")],
    out: options.ModelOut,
    model: options.ModelSpec = None,
    task: options.TaskName = None,
    rounds: Rounds = None,
    seed: options.Seed = None,
    host: Annotated[
        str, Option("--host", metavar="H", help="Where to listen. 0.0.0.0 admits other machines.")
    ] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="P", min=0, max=65535)] = 9092,
    quorum: Annotated[
        int | None,
        Option("--quorum", metavar="N", help="The fewest nodes in a sum. By default a majority."),
    ] = None,
    deadline: Annotated[
        float, Option("--deadline", metavar="SECONDS", help="How long to wait for the others.")
    ] = 60,
    hold_out: HoldOut = 0,
    start_from: options.StartFrom = None,
    text_model: options.TextModel = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train a model from the public catalogue and the nodes' sums. Run it again to resume."""
    _need_flower()
    _check_out(out, catalogue, keys=keys)
    run = _run_options(model, task, rounds, seed, start_from, text_model, hold_out, reading)
    from newcomer.federated.deployment.server import NetworkOptions, run_server
    from newcomer.federated.privacy.datasets import read_catalogue

    start, network = time.monotonic(), NetworkOptions(keys, host, port, quorum, deadline)
    _conclude(run_server(read_catalogue(catalogue, **reading), run, network, out), start, out)


@federate.command()
@reads(without=("liked_from",))
def node(
    sources: options.Sources,
    server: Annotated[str, Option("--server", metavar="URL", help="As in https://HOST:9092.")],
    key: Annotated[Path, Option("--key", metavar="FILE", help="This node's .key file.")],
    out: options.ModelOut,
    epsilon: Epsilon = None,
    no_noise: Annotated[
        bool, Option("--no-noise", help="Set no budget: sums and the model may give users away.")
    ] = False,
    trust_server: Annotated[
        bool,
        Option("--trust-server", help="Take part as usual with too few nodes to hide among."),
    ] = False,
    min_nodes: Annotated[
        int, Option("--min-nodes", metavar="N", min=3, help="The fewest nodes to hide among.")
    ] = 3,
    state: Annotated[
        Path | None,
        Option("--state", metavar="FOLDER", help="What the node remembers. By default FILE.state."),
    ] = None,
    wait: Annotated[
        float | None,
        Option("--wait", metavar="SECONDS", min=0, help="How long the server may be out of reach."),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Take part with the histories on this machine, and get the shared model."""
    _need_flower()
    from newcomer.data.reading import read
    from newcomer.federated.deployment.flower.connection import ServerConnection, address_in
    from newcomer.federated.deployment.keys import NodeKey
    from newcomer.federated.privacy.datasets import read_declared

    if no_noise == (epsilon is not None):
        cure = "Give --epsilon E to protect each user, or --no-noise to set no budget."
        raise InputError("a node needs either --epsilon or --no-noise", cure)
    _check_epsilon(epsilon)
    NodeKey.read(key)
    check_output(out, *sources, key)
    connection = ServerConnection(
        address_in(server), key, state or Path(f"{key.resolve()}.state"), wait
    )
    local = (read_declared if epsilon else read)(sources, **reading)
    from newcomer.federated.deployment.clients import NodeState
    from newcomer.federated.deployment.node import run_node
    from newcomer.federated.deployment.policy import UNCOVERED, Protection

    spent = run_node(local, connection, Protection(epsilon, trust_server, min_nodes), out)
    noise = "No budget was set." if spent is None else f"Epsilon spent so far: {spent:.2f}."
    if epsilon and NodeState.load(connection.folder).ledger.has_leaked:
        noise += f" {UNCOVERED}"
    advice = "It holds no user: `newcomer add` makes a private copy that knows yours."
    conclude(f"{noise}\nWrote {out}. {advice}", out)


@federate.command()
@reads()
def demo(
    sources: options.Sources,
    nodes: Nodes,
    out: options.ModelOut,
    model: options.ModelSpec = None,
    task: options.TaskName = None,
    rounds: Rounds = None,
    seed: options.Seed = None,
    epsilon: Epsilon = None,
    hold_out: HoldOut = 0,
    start_from: options.StartFrom = None,
    text_model: options.TextModel = None,
    *,
    reading: ReadOptions,
) -> None:
    """Split the users over some nodes, and run them and a server as processes on this machine."""
    _need_flower()
    _check_nodes(nodes, _MOST_DEMO_NODES)
    _check_epsilon(epsilon)
    _check_out(out, *sources)
    run = _run_options(model, task, rounds, seed, start_from, text_model, hold_out, reading)
    from newcomer.data.reading import read
    from newcomer.federated.deployment.demo import DemoFailedError, DemoFederation
    from newcomer.federated.privacy.datasets import read_private
    from newcomer.recommender.fitting import check_enough

    if run.earlier and epsilon:
        # The demo's nodes are new, and know nothing of what the earlier runs have spent.
        epsilon = run.earlier.budget().left_of(epsilon)
    start, dataset = time.monotonic(), (read_private if epsilon else read)(sources, **reading)
    check_enough(dataset, run.model)
    ends = _flags(scale=dataset.scale and f"{dataset.scale.low}:{dataset.scale.high}")
    chosen = _flags(model=model, task=task, rounds=rounds, seed=seed, hold_out=hold_out)
    chosen += _flags(text_model=text_model, liked_from=run.liked_from, **{"from": start_from})
    noise = _flags(epsilon=epsilon) or ["--no-noise", "--trust-server"]
    members = DemoFederation(
        _PROGRAM, nodes, chosen + ends, noise + ends, noisy=epsilon is not None
    )
    try:
        recommender = members.run(dataset, run.model, out)
    except DemoFailedError as failure:
        raise typer.Exit(max(failure.args[0], 1)) from None
    _conclude(recommender, start, out)


def _need_flower() -> None:
    require("`federate`", "federated", "flwr")


def _run_options(
    model: str | None,
    task: str | None,
    rounds: int | None,
    seed: int | None,
    start_from: Path | None,
    text_model: str | None,
    hold_out: float,
    reading: ReadOptions,
) -> "RunOptions":
    from newcomer.data.text import DEFAULT_TEXT_MODEL
    from newcomer.federated.deployment.messages import deployable
    from newcomer.federated.deployment.server import RunOptions
    from newcomer.federated.models.fr_csu.earlier import EarlierModel
    from newcomer.federated.models.fr_csu.model import FrCsu
    from newcomer.models.spec import build_model
    from newcomer.recommender.recommender import load

    settings = {} if rounds is None else {"rounds": rounds}
    chosen = deployable(build_model(model or "fr-csu", task=task, seed=seed, settings=settings))
    earlier = None if start_from is None else EarlierModel.of(load(start_from))
    if earlier:
        if not isinstance(chosen, FrCsu):
            cure = "Only fr-csu can. Leave out --from."
            raise InputError(f"{chosen.name} cannot continue from an earlier model", cure)
        chosen = chosen.shaped_like(earlier)
    scale, liked_from = reading.get("scale"), reading.get("liked_from")
    return RunOptions(
        chosen, text_model or DEFAULT_TEXT_MODEL, scale, liked_from, hold_out, earlier
    )


def _flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={v}" for name, v in values.items() if v is not None]


def _check_nodes(nodes: int, most: int) -> None:
    if not 1 <= nodes <= most:
        raise InputError(f"--nodes cannot be {nodes}", f"Give a number from 1 to {most:,}.")


def _check_epsilon(epsilon: float | None) -> None:
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise InputError(f"--epsilon cannot be {epsilon:g}", "Give a number above 0, such as 8.")


def _check_out(out: Path, *sources: Path, keys: Path | None = None) -> None:
    check_output(out, *sources, *(keys.glob("*.pem") if keys else ()))
    if is_stream(out):
        raise InputError("is no plain file", "Name one: the checkpoint is kept beside it.", out)


def _conclude(recommender: "Recommender", start: float, out: Path) -> None:
    model, seconds = recommender.model, time.monotonic() - start
    privacy = "No privacy budget holds: the sums and the model may tell what a user has seen."
    if epsilon := model.model_dump()["epsilon"]:
        privacy = f"The nodes added noise, within epsilon {epsilon:g} for each user."
    items = f"Items: {len(recommender.dataset.catalog):,}. The model holds no user."
    conclude(f"Trained {model.name} in {seconds:.1f} s. {items}\n{privacy}\nWrote {out}.", out)
