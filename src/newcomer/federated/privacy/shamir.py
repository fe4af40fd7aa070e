"""Shamir's secret sharing (1979), for secrets of 32 bytes."""

import math
import secrets
from collections.abc import Mapping
from functools import lru_cache

# The first prime above 2²⁵⁶.
PRIME = 2**256 + 297
SECRET_BYTES, SHARE_BYTES = 32, 33


def split(secret: bytes, count: int, threshold: int) -> list[bytes]:
    """Any `threshold` of the shares give the secret, and fewer tell nothing of it."""
    coefficients = [secrets.randbelow(PRIME) for _ in range(1, threshold)]
    coefficients.append(int.from_bytes(secret))

    def at(x: int) -> bytes:
        value = 0
        for coefficient in coefficients:
            value = (value * x + coefficient) % PRIME
        return value.to_bytes(SHARE_BYTES)

    return [at(place + 1) for place in range(count)]


def combine(shares: Mapping[int, bytes]) -> bytes:
    """From shares by their places in what `split` gave. Wrong shares give a wrong secret."""
    weights = _lagrange(tuple(place + 1 for place in shares))
    terms = zip(weights, map(int.from_bytes, shares.values()), strict=True)
    return (sum(weight * y for weight, y in terms) % PRIME).to_bytes(SHARE_BYTES)[-SECRET_BYTES:]


@lru_cache(maxsize=4)
def _lagrange(xs: tuple[int, ...]) -> list[int]:
    """What each point's value is multiplied by, to give the polynomial's value at zero."""
    whole = math.prod(xs)
    gaps = (math.prod(other - x for other in xs if other != x) for x in xs)
    return [whole * pow(x * gap, -1, PRIME) % PRIME for x, gap in zip(xs, gaps, strict=True)]
