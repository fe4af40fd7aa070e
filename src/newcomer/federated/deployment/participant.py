"""A node's side of a secure sum."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from newcomer.core.stored import Stored
from newcomer.federated.deployment.keys import NodeKey
from newcomer.federated.deployment.messages import Contribution, RunConfig, flattened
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
from newcomer.federated.privacy import masks, noise, shamir
from newcomer.federated.privacy.group import sign
from newcomer.federated.privacy.ring import LARGEST_TALLY, Ring
from newcomer.storage import record_file

_HELD_FILE = "shares"


class RefusedStepError(Exception):
    """The node goes on. Its text is as in "node-2 is left out: it has restarted"."""


@dataclass(frozen=True, eq=False)
class HeldShares(Stored):
    """On the disk, so that a restart loses no round, and lets none be unmasked twice.

    `unmasked` is the last round of each run's task that the node has agreed to. The rest is of its
    last upload: the peers' `shares`, and the `survivors` once it has agreed to them.
    """

    unmasked: dict[str, int] = field(default_factory=dict)
    series: str = ""
    round: int = 0
    attempt: str = ""
    quorum: int = 0
    needed: int = 0
    shares: dict[str, str] = field(default_factory=dict)
    survivors: tuple[str, ...] = ()


@dataclass
class _Secrets:
    """Of one attempt. They are never written down, and mask one upload."""

    asked: Advertise
    advert: Advert
    cipher_key: X25519PrivateKey
    mask_key: X25519PrivateKey
    seed: bytes
    roster: Roster | None = None


class Participant:
    """Each step checks all that the server says, and raises `RefusedStepError` if it is unsafe."""

    def __init__(self, key: NodeKey, config: RunConfig, folder: Path) -> None:
        self._key, self._group, self._run = key.private, config.group, config.run
        self._name = config.group.name_of(key.private, key.authority)
        self._path = folder / _HELD_FILE
        cure = "Restore it from a backup. It keeps a round from being unmasked twice."
        self._held = record_file.load(self._path, HeldShares, cure) or HeldShares()
        self._secrets: _Secrets | None = None

    def advertise(self, asked: Advertise, needs: float, adds: float) -> Advert:
        self._check_is_new(self._series(asked), asked.round)
        keys = X25519PrivateKey.generate(), X25519PrivateKey.generate()
        cipher_key, mask_key = map(masks.public_of, keys)
        advert = Advert(cipher_key=cipher_key, mask_key=mask_key, needs=needs, adds=adds)
        signature = sign(self._key, advert.statement(asked.subject(self._run, self._group)))
        advert = advert.model_copy(update={"signature": signature})
        self._secrets = _Secrets(asked, advert, *keys, secrets.token_bytes(shamir.SECRET_BYTES))
        return advert

    def deal(self, message: Deal) -> Dealing:
        own, group = self._secrets, self._group
        if own is None or own.roster or message.adverts.get(self._name) != own.advert.model_dump():
            raise RefusedStepError("it has restarted, or was asked out of turn")
        adverts = {name: Advert.model_validate(each) for name, each in message.adverts.items()}
        subject = own.asked.subject(self._run, group)
        for name, advert in adverts.items():
            self._check_signed(name, advert.statement(subject), advert.signature)
        _check_enough(len(adverts), group.quorum)
        roster = own.roster = Roster(group, adverts)
        seeds, keys = (
            shamir.split(secret, len(adverts), group.quorum)
            for secret in (own.seed, own.mask_key.private_bytes_raw())
        )
        sealed, digests = {}, {}
        for name, seed, key in zip(roster.names, seeds, keys, strict=True):
            sealed[name] = masks.sealed(_sealing_key(own, roster, name, self._name), seed + key)
            digests[name] = masks.digest(seed.hex()), masks.digest(key.hex())
        return Dealing(sealed=sealed, digests=digests, seed_digest=masks.digest(own.seed.hex()))

    def contribute(self, message: Contribute, work: Callable[[], Contribution]) -> bytes:
        own, self._secrets = self._secrets, None
        asked, ring, dealers = message.work, message.ring, sorted(message.sealed)
        if own is None or (roster := own.roster) is None:
            raise RefusedStepError("it has restarted, or was asked out of turn")
        is_as_dealt = self._name in dealers and set(dealers) <= set(roster.names)
        if (asked.task, asked.round) != (own.asked.task, own.asked.round) or not is_as_dealt:
            raise RefusedStepError("it was asked for another sum than it gave keys for")
        _check_enough(len(dealers), roster.needed)

        attempt = roster.attempt(dealers, ring)
        vector = _vector(work(), roster, ring) + masks.mask(own.seed, ring.words)
        peers = {name: roster.adverts[name].mask_key for name in dealers}
        vector += masks.pairwise_masks(self._name, own.mask_key, peers, attempt, ring.words)
        shares = dict.fromkeys(dealers, "")
        for name, text in message.sealed.items():
            with suppress(InvalidTag, ValueError):
                shares[name] = masks.unsealed(_sealing_key(own, roster, name, name), text).hex()
        terms = attempt, self._group.quorum, roster.needed, shares
        self._hold(HeldShares(self._held.unmasked, self._series(own.asked), asked.round, *terms))
        lacks = tuple(name for name in dealers if not shares[name])
        upload = Upload(
            signature=sign(self._key, upload_statement(attempt, self._name)), lacks=lacks
        )
        return upload.encode({MASKED: ring.packed(vector)})

    def confirm(self, message: Confirm) -> Confirmation:
        held, survivors = self._held, tuple(sorted(message.uploads))
        if message.attempt != held.attempt or self._name not in survivors:
            raise RefusedStepError("it has no part in this sum")
        _check_enough(len(survivors), held.needed)
        for name, signature in message.uploads.items():
            self._check_signed(name, upload_statement(held.attempt, name), signature)
        if survivors != held.survivors:
            self._check_is_new(held.series, held.round)
            unmasked = held.unmasked | {held.series: held.round}
            self._hold(replace(held, unmasked=unmasked, survivors=survivors))
        return Confirmation(signature=sign(self._key, survivors_statement(held.attempt, survivors)))

    def unmask(self, message: Unmask) -> Disclosure:
        held = self._held
        if message.attempt != held.attempt or not held.survivors:
            raise RefusedStepError("it has not agreed to this sum")
        statement = survivors_statement(held.attempt, held.survivors)
        _check_enough(len(message.confirmations), held.quorum)
        for name, signature in message.confirmations.items():
            self._check_signed(name, statement, signature)
        middle = 2 * shamir.SHARE_BYTES
        shares = {
            name: both[:middle] if name in held.survivors else both[middle:]
            for name, both in held.shares.items()
        }
        return Disclosure(shares={name: share for name, share in shares.items() if share})

    def _series(self, asked: Advertise) -> str:
        return f"{self._run} {asked.task}"

    def _check_is_new(self, series: str, round: int) -> None:
        if series in self._held.unmasked and not round > self._held.unmasked[series]:
            raise RefusedStepError("it has helped to unmask this round before")

    def _check_signed(self, name: str, statement: str, signature: str) -> None:
        if not self._group.has_signed(name, statement, signature):
            raise RefusedStepError("it was shown a signature that does not hold")

    def _hold(self, held: HeldShares) -> None:
        record_file.save(self._path, held)
        self._held = held


def _check_enough(count: int, needed: int) -> None:
    if count < needed:
        raise RefusedStepError(
            f"it helps with no sum over {count} nodes, where {needed} are needed"
        )


def _sealing_key(own: _Secrets, roster: Roster, peer: str, dealer: str) -> bytes:
    purpose = masks.digest("shares", roster.digest, dealer)
    return masks.agreed(own.cipher_key, roster.adverts[peer].cipher_key, purpose)


def _vector(contribution: Contribution, roster: Roster, ring: Ring) -> masks.Words:
    """With this node's part of the noise. A node with a budget passes each check on any data."""
    values = flattened(contribution.sums) if contribution.sums else np.zeros(ring.numbers)
    tallies = np.array(contribution.tallies, np.float64)
    if len(values) != ring.numbers or contribution.needs > roster.noise:
        raise RefusedStepError("it was asked for another sum than it gave keys for")
    if not ((abs(values) < 2**62 * ring.step).all() and (abs(tallies) < LARGEST_TALLY).all()):
        raise RefusedStepError("its update is not finite")
    draws = noise.discrete_gaussian(roster.part_of_noise(ring.grid), ring.numbers)
    return ring.vector(contribution.tallies, ring.grid.rounded(values) + draws)
