"""The server's side of a secure sum."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from numpy.typing import NDArray

from newcomer.core.stored import Stored
from newcomer.federated.deployment.messages import (
    NodeFaultError,
    RunConfig,
    ServerMessage,
    TaskMessage,
    ValidateMessage,
)
from newcomer.federated.deployment.pool import NodePool, NodeTask, Parsed
from newcomer.federated.deployment.protocol import (
    MASKED,
    Advert,
    Advertise,
    Confirm,
    Confirmation,
    Contribute,
    Deal,
    Dealing,
    Disclosure,
    Roster,
    Unmask,
    Upload,
    survivors_statement,
    upload_statement,
)
from newcomer.federated.deployment.status import note
from newcomer.federated.engine.client import UpdateBounds
from newcomer.federated.models.base import CLIP
from newcomer.federated.privacy import masks, shamir
from newcomer.federated.privacy.noise import Grid
from newcomer.federated.privacy.ring import Ring, WrongSumError
from newcomer.storage import record_file

# Without noise, as fine as a float of 32 bits is near 1.
_FINE_STEP = 2.0**-23
# Noise is this many deviations from zero once in 10²³ times.
NOISE_MARGIN = 10
# A clipped update may be longer than its clip by this factor.
ROUNDING = 1.001


class Job(NamedTuple):
    """Each node's `work` gives `numbers` numbers, of which each client's are within `bounds`.

    `clients` gives the most that some nodes may have. It is asked late, as nodes may still join.
    """

    asked: Advertise
    work: Callable[[str], TaskMessage | ValidateMessage]
    numbers: int
    bounds: UpdateBounds
    clients: Callable[[Collection[str]], float]


@dataclass(frozen=True, eq=False)
class MaskedSum(Stored):
    """Saved before any node agrees to unmask it, as no node will agree to a second one.

    `uploads` are the signatures of the nodes in the sum, and `places` those of their shares. For
    each dealer, `digests` are of the shares that are wanted, and `proofs` tell the right secret.
    At most `clients` are in the sum.
    """

    subject: str
    attempt: str
    ring: Ring
    total: masks.Words
    deviation: float
    clients: float
    threshold: int
    uploads: dict[str, str]
    places: dict[str, int]
    mask_keys: dict[str, str]
    digests: dict[str, dict[str, str]]
    proofs: dict[str, str]


class Aggregator:
    """It keeps the masked sum that is under way in the file `pending`."""

    def __init__(self, pool: NodePool, config: RunConfig, pending: Path) -> None:
        self._pool, self._group, self._run, self._path = pool, config.group, config.run, pending
        self._resumed = record_file.load(pending, MaskedSum, "Restore it from a backup.")

    def masked(self, job: Job) -> MaskedSum:
        """Steps 1 to 3, again and again until enough nodes last through them."""
        subject = masks.digest(self._run, job.asked.task, job.asked.round)
        if self._resumed and self._resumed.subject == subject:
            return self._resumed
        while (masked := self._attempt(job, subject)) is None:
            note(
                "Too few nodes lasted through the round, so it starts again. That costs no budget."
            )
        record_file.save(self._path, masked)
        return masked

    def unmasked(self, masked: MaskedSum) -> tuple[list[float], NDArray[np.float64]]:
        """Steps 4 and 5. Gives the tallies and the numbers, or raises `WrongSumError`."""
        disclosures = self._disclosures(masked, self._confirmations(masked))
        total, words = masked.total.copy(), masked.ring.words
        survivors = {name: masked.mask_keys[name] for name in masked.uploads}
        for dealer, proof in masked.proofs.items():
            secret = _secret_of(dealer, disclosures, masked)
            key = X25519PrivateKey.from_private_bytes(secret)
            if proof not in (masks.digest(secret.hex()), masks.public_of(key)):
                self._pool.leave_out(dealer, "it dealt wrong shares", is_grave=True)
                raise WrongSumError(f"the shares that {dealer} dealt give no secret")
            if dealer in survivors:
                total -= masks.mask(secret, words)
            else:
                total += masks.pairwise_masks(dealer, key, survivors, masked.attempt, words)
        self._pool.forgive(disclosures)
        return masked.ring.opened(total)

    def _attempt(self, job: Job, subject: str) -> MaskedSum | None:
        roster = Roster(self._group, self._adverts(job.asked))
        if len(dealings := self._dealings(roster)) < roster.needed:
            return None
        clients = job.clients(dealings)
        ring = _ring_for(job, roster, clients)
        attempt = roster.attempt(list(dealings), ring)
        uploads, total = self._uploads(job, dealings, ring, attempt)
        lacking = Counter(dealer for upload in uploads.values() for dealer in set(upload.lacks))
        if len(uploads) < roster.needed:
            return None
        if unshared := [n for n in dealings if len(uploads) - lacking[n] < self._group.quorum]:
            for name in unshared:
                self._pool.leave_out(name, "its peers cannot read the shares that it dealt")
            return None
        mask_keys = {name: roster.adverts[name].mask_key for name in dealings}
        return MaskedSum(
            subject,
            attempt,
            ring,
            total,
            _deviation(roster, ring.grid, uploads),
            clients,
            self._group.quorum,
            uploads={name: upload.signature for name, upload in uploads.items()},
            places={name: roster.names.index(name) for name in uploads},
            mask_keys=mask_keys,
            digests={
                dealer: {name: dealing.digests[name][dealer not in uploads] for name in uploads}
                for dealer, dealing in dealings.items()
            },
            proofs={
                dealer: dealing.seed_digest if dealer in uploads else mask_keys[dealer]
                for dealer, dealing in dealings.items()
            },
        )

    def _adverts(self, asked: Advertise) -> dict[str, Advert]:
        subject, probe = asked.subject(self._run, self._group), X25519PrivateKey.generate()

        def read(node: str, reply: bytes) -> Advert:
            advert, _ = Advert.decode(reply)
            self._check_signed(node, advert.statement(subject), advert.signature)
            try:
                for key in (advert.cipher_key, advert.mask_key):
                    masks.agreed(probe, key, "")
            except ValueError as error:
                raise NodeFaultError("its keys cannot be used") from error
            return advert

        return self._pool.gather(NodeTask(lambda _: asked, read))

    def _dealings(self, roster: Roster) -> dict[str, Dealing]:
        message = Deal({name: advert.model_dump() for name, advert in roster.adverts.items()})

        def read(node: str, reply: bytes) -> Dealing:
            dealing, _ = Dealing.decode(reply)
            if not dealing.sealed.keys() == dealing.digests.keys() == roster.adverts.keys():
                raise NodeFaultError("its shares are for other nodes")
            return dealing

        return self._gather(_among(roster.adverts, lambda _: message, read))

    def _uploads(
        self, job: Job, dealings: dict[str, Dealing], ring: Ring, attempt: str
    ) -> tuple[dict[str, Upload], masks.Words]:
        """Each is added as it comes, so that memory does not grow with the nodes."""
        total, link = np.zeros(ring.words, np.uint64), self._pool.link
        link.largest_update = max(link.largest_update, ring.bytes)

        def message(node: str) -> Contribute:
            sealed = {dealer: dealing.sealed[node] for dealer, dealing in dealings.items()}
            return Contribute(job.work(node), sealed, ring)

        def read(node: str, reply: bytes) -> Upload:
            upload, arrays = Upload.decode(reply)
            self._check_signed(node, upload_statement(attempt, node), upload.signature)
            forms = {name: (array.shape, array.dtype.name) for name, array in arrays.items()}
            if forms != {MASKED: ((ring.bytes,), "uint8")}:
                raise NodeFaultError("its update has the wrong shape or type")
            np.add(total, ring.unpacked(arrays[MASKED]), out=total)
            return upload

        return self._gather(_among(dealings, message, read)), total

    def _confirmations(self, masked: MaskedSum) -> dict[str, str]:
        statement = survivors_statement(masked.attempt, tuple(masked.uploads))

        def read(node: str, reply: bytes) -> str:
            self._check_signed(
                node, statement, signature := Confirmation.decode(reply)[0].signature
            )
            return signature

        message = Confirm(masked.attempt, masked.uploads)
        return self._gather_enough(masked.uploads, message, read, masked.threshold)

    def _disclosures(
        self, masked: MaskedSum, confirmations: dict[str, str]
    ) -> dict[str, dict[str, str]]:
        def read(node: str, reply: bytes) -> dict[str, str]:
            shares = Disclosure.decode(reply)[0].shares
            for dealer, share in shares.items():
                if masks.digest(share) != masked.digests.get(dealer, {}).get(node):
                    raise NodeFaultError("it sent a wrong share")
            return shares

        message = Unmask(masked.attempt, confirmations)
        return self._gather_enough(confirmations, message, read, masked.threshold)

    def _gather_enough(
        self,
        nodes: Collection[str],
        message: ServerMessage,
        read: Callable[[str, bytes], Parsed],
        needed: int,
    ) -> dict[str, Parsed]:
        """The round cannot be done again, so nodes that have left are given time to come back."""
        task = _among(nodes, lambda _: message, read)
        if len(self._gather(task)) < needed:
            self._pool.gather(NodeTask.sending(None))
            self._gather(task, [name for name in nodes if name in self._group.certificates])
        if len(task.replies) < needed:
            raise WrongSumError(f"{len(task.replies)} nodes helped to unmask it, and not {needed}")
        return task.replies

    def _gather(self, task: NodeTask[Parsed], awaited: Collection[str] = ()) -> dict[str, Parsed]:
        """No other node can stand in for one that has left, but slow ones may make the quorum."""
        return self._pool.gather(task, awaited, quorum=0, wanted=self._group.quorum)

    def _check_signed(self, node: str, statement: str, signature: str) -> None:
        if not self._group.has_signed(node, statement, signature):
            raise NodeFaultError("its signature does not hold")


def _among(
    nodes: Collection[str],
    message: Callable[[str], ServerMessage],
    read: Callable[[str, bytes], Parsed],
) -> NodeTask[Parsed]:
    return NodeTask(lambda node: message(node) if node in nodes else None, read)


def _ring_for(job: Job, roster: Roster, clients: float) -> Ring:
    largest = job.bounds.length * job.bounds.weight * clients * ROUNDING
    grid, nodes = Grid.for_noise(job.numbers, CLIP), len(roster.names)
    if deviation := _deviation(roster, grid, roster.names):
        return Ring.holding(largest + NOISE_MARGIN * deviation, grid, nodes)
    return Ring.holding(largest, Grid(job.numbers, _FINE_STEP), nodes, job.bounds.number_bytes)


def _deviation(roster: Roster, grid: Grid, nodes: Collection[str]) -> float:
    """Of the noise in each number of a sum over these `nodes`."""
    shared = roster.part_of_noise(grid) * grid.step * math.sqrt(len(nodes))
    return math.hypot(shared, *(roster.adverts[name].adds for name in nodes))


def _secret_of(dealer: str, disclosures: dict[str, dict[str, str]], masked: MaskedSum) -> bytes:
    holders = [name for name, shares in disclosures.items() if dealer in shares]
    if len(holders) < masked.threshold:
        raise WrongSumError(f"too few nodes hold the shares that {dealer} dealt")
    chosen = sorted(holders)[: masked.threshold]
    return shamir.combine({masked.places[n]: bytes.fromhex(disclosures[n][dealer]) for n in chosen})
