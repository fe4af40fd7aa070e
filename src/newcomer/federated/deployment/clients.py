"""A node's users as clients, and the state that it keeps for them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.atomic import sync_folder
from newcomer.core.catalog import MISSING, Catalog, Ids
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.model import Task
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.federated.deployment.messages import Contribution, RunConfig, TaskMessage
from newcomer.federated.engine.client import Clients, LocalTask, Mechanism, run_clients
from newcomer.federated.engine.messages import TRAIN, as_arrays, as_tensors
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.privacy.accountant import PrivacyLedger
from newcomer.federated.privacy.datasets import with_catalog
from newcomer.federated.privacy.mechanisms import CentralGaussian
from newcomer.storage import record_file
from newcomer.training.splits import Episodes, cut_histories

_STATE_FILE = "memory"


@dataclass(frozen=True, eq=False)
class NodeState(Stored):
    """What a node writes to its disk before any reply that depends on it leaves.

    `private` has a row for each of `users` in `run`. A round with the last `reply_key` gets the
    last `contribution` again, and so costs no privacy and no second step.
    """

    ledger: PrivacyLedger = field(default_factory=PrivacyLedger)
    run: str = ""
    users: Ids = field(default_factory=Ids)
    private: dict[str, Floats] = field(default_factory=dict)
    reply_key: str = ""
    contribution: Contribution = field(default_factory=Contribution)

    @classmethod
    def load(cls, folder: Path) -> "NodeState":
        cure = (
            "Restore it from a backup. Without it, the node forgets the budget that it has spent."
        )
        return record_file.load(folder / _STATE_FILE, cls, cure) or cls()

    def save(self, folder: Path) -> None:
        record_file.save(folder / _STATE_FILE, self)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Two nodes with one ledger would each spend all of it."""
    try:
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for each in new:
            sync_folder(each.parent)
        lock = (folder / "lock").open("w")
    except OSError as error:
        cure = "Give --state with a folder that may be written to, and keep it between runs."
        raise InputError(f"cannot be written ({error.strerror})", cure, folder) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            cure = "Stop that one, or give each node a key and a --state of its own."
            raise InputError("is in use by another node", cure, folder) from error
        yield


class NodeClients:
    """A node's users as the clients of one run.

    In a `noisy` node, nothing about one user may change what another sends, or stop the node.
    """

    def __init__(self, local: Dataset, config: RunConfig, name: str, *, noisy: bool) -> None:
        self.config = config
        if config.model.task == "rating" and local.scale is None and (noisy or len(local.users)):
            cure = "Add a `rating` column, or name yours with --column rating=NAME."
            raise InputError("the server trains on ratings, and this data has none", cure)
        events = config.public.feedback.events(
            aligned_to_server(local, config.dataset, noisy=noisy)
        )
        if not len(events.items):
            warn("Nobody here likes or rates an item, so this node only fetches the model.")
        rng = ClientRng.by_id(config.model.seed, local.users) if noisy else None
        if rng:
            draws = rng.child("hold-out").uniform()
        else:
            # By place: were it by id, the exact number of clients would tell the server of the ids.
            draws = np.random.default_rng([*os.fsencode(name)]).random(len(local.users))
        is_held_out, has_events = draws < config.hold_out, events.lengths > 0
        clients = np.flatnonzero(~is_held_out & has_events)
        validators = has_events & is_held_out if config.hold_out else has_events
        self.validators = events.take(np.flatnonzero(validators))
        self.users, self._events = Ids(tuple(local.users.take(clients))), events.take(clients)
        self._rng = rng and rng.take(clients)

    def answer(
        self, message: TaskMessage, privacy: Mechanism, state: NodeState
    ) -> tuple[Contribution, NodeState]:
        """Where the node adds noise, secret coins pick the clients, and not the server."""
        task = self.config.tasks[message.task]
        if isinstance(task, SumTask):
            total = task.total(message.shared, self._events)
            # The task's share of the budget is in `privacy` already.
            return Contribution(privacy.noisy_sum(total, 1, len(self.users)).values), state
        clients, request = self._clients(message.first, state), message.request()
        asked = np.intersect1d(message.asked, np.arange(len(clients)))
        if noisy := isinstance(privacy, CentralGaussian):
            asked = privacy.sample(request, clients.rng)
        result = run_clients(task, request, clients, asked, privacy, batched=not noisy)
        users, private = self.users if clients.private else Ids(), as_arrays(clients.private)
        tallies = result.weight, result.loss, result.clients, result.bytes
        state = replace(state, run=self.config.run, users=users, private=private)
        return Contribution(as_arrays(result.sums), tallies), state

    def _clients(self, first: int, state: NodeState) -> Clients:
        """Those whom the state knows from this run go on where they were."""
        seed, end = self.config.model.seed, first + len(self.users)
        rng = self._rng or ClientRng(ClientRng.by_position(seed, end).keys[first:])
        training = self.config.tasks[TRAIN]
        assert isinstance(training, LocalTask)
        clients = Clients(self._events, rng).prepared_for(training)
        if state.run == self.config.run and state.private:
            rows = state.users.find(self.users)
            known = np.flatnonzero(rows != MISSING)
            kept = as_tensors({name: old[rows[known]] for name, old in state.private.items()})
            clients.keep(known, kept)
        return clients


_OTHER_CATALOGUE = "Check that this is the right server, and use the item ids of its items.csv."


def aligned_to_server(local: Dataset, public: Dataset, *, noisy: bool) -> Profiles:
    """The histories on the server's catalogue and rating scale.

    A `noisy` node never stops for what its users did: the server would learn that for free.
    """
    _check_titles(local.catalog, public.catalog)
    profiles, total = with_catalog(local, public.catalog).profiles, len(local.profiles.items)
    if skipped := total - len(profiles.items):
        seen = local.catalog.items.take(np.unique(local.profiles.items))
        unknown = [item for item in seen if item not in public.catalog.items]
        if skipped == total and not noisy:
            raise _none_of(unknown)
        warn(
            f"Skipped {skipped:,} of {total:,} interactions, with "
            f"{len(unknown):,} items that are not in the server's catalogue: {some_of(unknown)}."
        )
    if public.scale is None or local.scale is None:
        return profiles
    ratings, ends = profiles.ratings, np.array([local.scale.low, local.scale.high])
    checked, low, high = ends if noisy else ratings, public.scale.low, public.scale.high
    for rating in checked[(checked < low) | (checked > high)][:1]:
        cure = "Put the ratings on that scale and give it as --scale, or ask for another one."
        raise InputError(f"the rating {rating:g} is outside the server's {low:g} to {high:g}", cure)
    opinions = np.where(np.isnan(ratings), profiles.opinions, public.scale.opinions(ratings))
    return replace(profiles, opinions=opinions)


def _check_titles(local: Catalog, public: Catalog) -> None:
    """Two catalogues that both number their items would agree on the ids."""
    positions = public.items.find(local.items)
    listed = np.flatnonzero([bool(title) for title in local.titles(np.arange(len(local)))])
    shared = listed[positions[listed] != MISSING].tolist()
    if len(listed) and not shared:
        raise _none_of(local.items.take(listed))
    titles = {item: (local.title(item), public.title(positions[item])) for item in shared}
    titled = {item: pair for item, pair in titles.items() if all(pair)}
    unlike = [item for item, (ours, theirs) in titled.items() if ours.lower() != theirs.lower()]
    if 2 * len(unlike) > len(titled):
        ours, theirs = titled[unlike[0]]
        cause = (
            f"the server has another catalogue: {len(unlike):,} of {len(titled):,} titles differ, "
            f"and its item {local.items[unlike[0]]!r} is {theirs!r}, not {ours!r}"
        )
        cure = "If they are the same items, leave items.csv out: a node needs none."
        raise InputError(cause, f"{_OTHER_CATALOGUE} {cure}")


def _none_of(items: list[str]) -> InputError:
    cause = f"the server has another catalogue, with none of the items {some_of(items)}"
    return InputError(cause, _OTHER_CATALOGUE)


_MOST_PEOPLE, _MOST_SHOWN = 200, 5


def validate(scorer: Scorer, events: Profiles, task: Task, item_count: int) -> tuple[float, int]:
    """A total of squared errors or NDCGs, and their count, for users who are treated as new."""
    events = events.take(np.arange(len(events))[:: len(events) // _MOST_PEOPLE + 1])
    if not len(events.items):
        return 0.0, 0
    shown = cut_histories(events, np.minimum(events.lengths // 2, _MOST_SHOWN))
    if task == "ranking":
        values = Episodes.of(events, shown, np.arange(item_count)).ndcg(scorer)
    else:
        wanted = events.where(~shown)
        items, columns = np.unique(wanted.items, return_inverse=True)
        guesses = scorer.score(events.where(shown), items)[wanted.people, columns]
        values = np.square(guesses - wanted.ratings)
    return float(values.sum(dtype=np.float64)), len(values)
