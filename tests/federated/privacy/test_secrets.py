"""The parts of a secure sum, against published vectors and plain arithmetic."""

import hashlib
import hmac
from itertools import combinations

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from newcomer.federated.privacy import masks, shamir
from newcomer.federated.privacy.noise import Grid
from newcomer.federated.privacy.ring import Ring, WrongSumError


def test_a_mask_is_the_key_stream_of_rfc_8439():
    stream = "76b8e0ada0f13d90405d6ae55386bd28bdd219b8a08ded1aa836efcc8b770dc7"
    assert masks.mask(bytes(32), 4).tobytes().hex() == stream


def test_a_pair_s_key_is_rfc_5869_applied_to_the_secret_of_rfc_7748():
    alice = bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
    bob = "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f"
    secret = bytes.fromhex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742")
    key = hmac.digest(hmac.digest(bytes(32), secret, hashlib.sha256), b"use\x01", hashlib.sha256)
    assert masks.agreed(X25519PrivateKey.from_private_bytes(alice), bob, "use") == key


def test_shares_are_points_of_a_polynomial_over_a_prime():
    assert all(pow(base, shamir.PRIME - 1, shamir.PRIME) == 1 for base in (2, 3, 5, 7))
    points = {x - 1: (1234 + 166 * x + 94 * x**2).to_bytes(33) for x in (2, 4, 5)}
    assert int.from_bytes(shamir.combine(points)) == 1234


@pytest.mark.parametrize("secret", [bytes(32), b"\xff" * 32])
def test_any_three_of_five_shares_give_the_secret_and_no_two(secret):
    shares = list(enumerate(shamir.split(secret, 5, 3)))
    for count in (2, 3, 4):
        found = {shamir.combine(dict(some)) == secret for some in combinations(shares, count)}
        assert found == {count >= 3}


def carried(ring, *counts):
    vectors = [ring.vector([1, 0.5, 2, 3], np.array(each, np.int64)) for each in counts]
    return ring.opened(sum(ring.unpacked(ring.packed(vector)) for vector in vectors))


@given(st.floats(1, 1e15), st.integers(1, 20), st.integers(2, 7))
def test_a_ring_holds_the_largest_sum_that_it_was_made_for(largest, nodes, widest):
    ring = Ring.holding(largest, Grid(2, 2.0**-12), nodes, widest)
    part = ring.grid.rounded(np.array([largest, -largest]) / nodes)
    tallies, numbers = carried(ring, *[part] * nodes)
    assert ring.width <= widest
    assert tallies == [nodes, nodes / 2, 2 * nodes, 3 * nodes]
    assert numbers == pytest.approx([largest, -largest], abs=nodes * ring.step, rel=1e-12)


@pytest.mark.parametrize("width", range(1, 8))
def test_a_sum_that_overflows_is_noticed(width):
    ring, most = Ring(2, 1.0, width), 2 ** (8 * width - 1) - 1
    assert carried(ring, [most, -most], [0, -1])[1].tolist() == [float(most), float(-most - 1)]
    # In the last, the two errors would cancel in a plain total.
    for more in ([1, 0], [0, -2], [1, -2]):
        with pytest.raises(WrongSumError, match="overflowed"):
            carried(ring, [most, -most], more)
