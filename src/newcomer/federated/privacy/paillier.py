"""FedMF's protocol (Chai and others 2020): the server holds and adds ciphertexts, and reads none.

The clients share one key pair. Adam's step cannot be taken on ciphertexts, so the client that made
the keys takes it: it decrypts each round's sum, and hands the server the new model, encrypted.
"""

import math
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np
from cryptography.hazmat.primitives.asymmetric import rsa
from numpy.typing import NDArray
from tno.mpc.encryption_schemes.paillier import (
    Paillier,
    PaillierCiphertext,
    PaillierPublicKey,
    PaillierSecretKey,
)
from tno.mpc.encryption_schemes.templates import EncodedPlaintext
from tno.mpc.encryption_schemes.templates.exceptions import TooLittleRandomnessWarning

from newcomer.core.arrays import Floats, Ints
from newcomer.core.errors import InputError, note
from newcomer.federated.engine.client import Clients, LocalTask, Mechanism, run_clients
from newcomer.federated.engine.messages import (
    TRAIN,
    TaskRequest,
    TaskResult,
    Tensors,
    Traffic,
    as_arrays,
    as_tensors,
)
from newcomer.federated.engine.simulator import Simulator, sample_evenly

# Its advice to draw random numbers ahead, in other processes.
warnings.filterwarnings("ignore", category=TooLittleRandomnessWarning)

Ciphertexts = list[int]

# A number is a 64-bit word: a count of steps, raised by `_LARGEST` so that it is never negative.
# That leaves 24 bits for the sum over clients, so no word carries into the next.
_STEP, _LARGEST, _WORD_BYTES = 2.0**-24, 2.0**15, 8


def _block_bytes(bits: int) -> tuple[int, int]:
    """Of the whole words that stay below the modulus, and of their ciphertext."""
    return (bits - 1) // 8 // _WORD_BYTES * _WORD_BYTES, bits // 4


def with_encrypted_downloads(traffic: Traffic, bits: int) -> Traffic:
    """`Server` counts the model's bytes as they are before encryption."""
    plain, cipher = _block_bytes(bits)
    blocks = math.ceil(traffic.downloaded / max(traffic.answers, 1) / plain)
    return replace(traffic, downloaded=traffic.answers * blocks * cipher)


class PublicKey:
    """It encrypts and adds. Many words are packed into each ciphertext."""

    def __init__(self, modulus: int) -> None:
        self.modulus = modulus
        self._scheme = Paillier(PaillierPublicKey(modulus, modulus + 1), None)
        self.plain_bytes, self.cipher_bytes = _block_bytes(modulus.bit_length())

    def encrypted(self, plain: bytes) -> Ciphertexts:
        starts = range(0, len(plain), self.plain_bytes)
        blocks = (int.from_bytes(plain[at : at + self.plain_bytes], "little") for at in starts)
        scheme = self._scheme
        return [scheme.encrypt(EncodedPlaintext(block, scheme)).get_value() for block in blocks]

    def added(self, one: Ciphertexts, other: Ciphertexts) -> Ciphertexts:
        scheme = self._scheme
        return [
            (PaillierCiphertext(a, scheme) + PaillierCiphertext(b, scheme)).get_value()
            for a, b in zip(one, other, strict=True)
        ]


class KeyPair:
    """What every client has, and the server does not."""

    def __init__(self, bits: int) -> None:
        # The Paillier library would draw its primes from a generator that is not secure.
        primes = rsa.generate_private_key(65537, bits).private_numbers()
        modulus, totient = primes.p * primes.q, (primes.p - 1) * (primes.q - 1)
        self.public = PublicKey(modulus)
        secret = PaillierSecretKey(totient, pow(totient, -1, modulus), modulus)
        self._scheme = Paillier(PaillierPublicKey(modulus, modulus + 1), secret)

    def decrypted(self, ciphertexts: Ciphertexts) -> bytes:
        """With zeros up to a whole block."""
        scheme = self._scheme
        blocks = (
            scheme.decrypt(PaillierCiphertext(each, scheme), apply_encoding=False)
            for each in ciphertexts
        )
        return b"".join(int(block).to_bytes(self.public.plain_bytes, "little") for block in blocks)


class BlindServer:
    """All that the server has and does."""

    def __init__(self, key: PublicKey) -> None:
        self.key = key
        self.model: Ciphertexts = []

    def total(self, uploads: Iterable[Ciphertexts]) -> Ciphertexts:
        total: Ciphertexts = []
        for upload in uploads:
            total = self.key.added(total, upload) if total else upload
        return total


class EncryptedSimulator(Simulator):
    """Clients behind a `BlindServer`. Whoever asks them stands for the client that made the keys.

    Each client encrypts every row, or the server would see which items it has.
    """

    def __init__(
        self, task: LocalTask, clients: Clients, seed: int, *, bits: int, rounds: int
    ) -> None:
        super().__init__({TRAIN: task}, clients, Mechanism(), seed, len(clients))
        self._keys, self._rounds = KeyPair(bits), rounds
        self.server = BlindServer(self._keys.public)

    def ask(self, request: TaskRequest) -> TaskResult:
        asked = sample_evenly(self._turns, request.share, self._rng)
        self._turns[asked] += 1
        nobody = self._run(request, asked[:0])
        if not len(asked):
            return nobody
        public = self._keys.public
        self.server.model = public.encrypted(_flat(request.shared).astype("<f4").tobytes())
        total = self.server.total(self._uploads(request, asked))
        words = np.frombuffer(self._keys.decrypted(total), "<u8")
        numbers = _from_words(words, len(asked))
        sent = len(asked) * len(total) * public.cipher_bytes
        (weight, loss), sums = numbers[:2].tolist(), _shaped(numbers[2:], nobody.sums)
        return TaskResult(sums, weight, loss, len(asked), sent)

    def _uploads(self, request: TaskRequest, asked: Ints) -> Iterator[Ciphertexts]:
        # Every client would decrypt the same model, so here that is done once.
        model = np.frombuffer(self._keys.decrypted(self.server.model), "<f4")
        request = replace(request, shared=_shaped(model, request.shared))
        for client in asked:
            result, start = self._run(request, np.array([client])), time.process_time()
            numbers = np.append([result.weight, result.loss], _flat(result.sums))
            upload = self._keys.public.encrypted(_as_words(numbers).tobytes())
            if not request.round and client == asked[0]:
                _note_duration(time.process_time() - start, len(asked) * self._rounds)
            yield upload

    def _run(self, request: TaskRequest, asked: Ints) -> TaskResult:
        return run_clients(self._tasks[TRAIN], request, self.clients, asked, self._privacy)


def _note_duration(seconds: float, uploads: int) -> None:
    whole = timedelta(seconds=round(seconds * uploads))
    note(f"Encrypting an update takes {seconds:.2f} s, so all {uploads:,} will take about {whole}.")


def _as_words(numbers: Floats) -> NDArray[np.uint64]:
    if not (np.abs(numbers) < _LARGEST).all():
        raise InputError("an update is too large to encrypt", "Lower the setting learning_rate.")
    return np.rint((numbers.astype(np.float64) + _LARGEST) / _STEP).astype("<u8")


def _from_words(words: NDArray[np.uint64], count: int) -> Floats:
    """From the sum of `count` clients' words."""
    steps = (words - np.uint64(count * round(_LARGEST / _STEP))).view(np.int64)
    return steps * _STEP


def _flat(tensors: Tensors) -> Floats:
    return np.concatenate([values.ravel() for values in as_arrays(tensors).values()])


def _shaped(numbers: Floats, like: Tensors) -> Tensors:
    """The numbers that are left over are padding."""
    parts = np.split(numbers, np.cumsum([values.numel() for values in like.values()]))
    pairs = zip(like.items(), parts, strict=False)
    return as_tensors({name: part.reshape(values.shape) for (name, values), part in pairs})
