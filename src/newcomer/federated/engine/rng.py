"""Random numbers that each client draws for itself, whoever else is in its batch."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from newcomer.core.arrays import Floats, Ints


@dataclass(frozen=True)
class ClientRng:
    """A counter-based generator: a draw is a hash of the client's key and of its own indices."""

    keys: NDArray[np.uint64]

    @classmethod
    def by_position(cls, seed: int, count: int) -> "ClientRng":
        """Without noise, an update that depended on an id would let the server test a guess."""
        return cls(_spread(np.array(seed, np.uint64)[np.newaxis], count)[0])

    @classmethod
    def by_id(cls, seed: int, users: Iterable[str]) -> "ClientRng":
        """For a privacy budget, which needs each user's draws to depend on no other user."""
        keys = (xxh3_64_intdigest(user.encode(errors="surrogatepass"), seed) for user in users)
        return cls(np.fromiter(keys, np.uint64))

    @classmethod
    def identical(cls, count: int) -> "ClientRng":
        """The same draws for everyone, so that equal profiles get equal scores."""
        return cls(np.zeros(count, np.uint64))

    def take(self, clients: Ints) -> "ClientRng":
        return ClientRng(self.keys[clients])

    def child(self, purpose: object) -> "ClientRng":
        """An independent stream for each purpose."""
        return ClientRng(_mixed(self.keys ^ np.uint64(xxh3_64_intdigest(str(purpose).encode()))))

    def uniform(self, *shape: int) -> Floats:
        """Clients × shape, in [0, 1). A larger shape holds a smaller one in its corner."""
        draws = self.keys
        for size in shape:
            draws = _spread(draws, size)
        return (draws >> np.uint64(40)).astype(np.float32) / 2**24


def _spread(keys: NDArray[np.uint64], count: int) -> NDArray[np.uint64]:
    """The first outputs of the generator SplitMix64, from each key."""
    steps = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return _mixed(keys[..., np.newaxis] + steps)


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
