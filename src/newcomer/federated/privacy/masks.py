"""Keys that two nodes agree on (X25519, HKDF), and the masks and sealed shares made with them."""

import hashlib
import json
from collections.abc import Mapping

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

Words = NDArray[np.uint64]


def digest(*facts: object) -> str:
    """Of JSON values. Nobody can find other facts with the same digest."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def public_of(key: X25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def agreed(ours: X25519PrivateKey, theirs: str, purpose: str) -> bytes:
    """The same key on both sides, and another for each purpose."""
    secret = ours.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(theirs)))
    return HKDF(SHA256(), 32, None, purpose.encode()).derive(secret)


def mask(key: bytes, count: int) -> Words:
    """The key stream of ChaCha20."""
    cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), None)
    return np.frombuffer(cipher.encryptor().update(bytes(8 * count)), "<u8")


def pairwise_masks(
    name: str, key: X25519PrivateKey, peers: Mapping[str, str], attempt: str, count: int
) -> Words:
    """One of each pair adds their mask and the other subtracts it, so that it leaves the sum."""
    total = np.zeros(count, np.uint64)
    for peer in peers.keys() - {name}:
        combine = np.add if name < peer else np.subtract
        combine(total, mask(agreed(key, peers[peer], attempt), count), out=total)
    return total


# Each key seals one message, so it needs no nonce.
_NONCE = bytes(12)


def sealed(key: bytes, plain: bytes) -> str:
    return ChaCha20Poly1305(key).encrypt(_NONCE, plain, None).hex()


def unsealed(key: bytes, text: str) -> bytes:
    return ChaCha20Poly1305(key).decrypt(_NONCE, bytes.fromhex(text), None)
