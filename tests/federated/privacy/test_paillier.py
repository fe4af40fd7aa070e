from functools import cache

import numpy as np
import pytest

from newcomer.core.errors import InputError
from newcomer.federated.deployment.messages import deployable
from newcomer.federated.engine.server import Server
from newcomer.federated.privacy import paillier
from newcomer.models.spec import build_model
from planted import planted

DATA = planted(users=6, items=12, likes=2, rated=True)
SPEC = "fedmf:rounds=3,width=2,share=0.7"


@cache
def keys():
    return paillier.KeyPair(2048)


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_encrypted_training_gives_the_plain_model(task):
    plain, encrypted = (
        build_model(spec, task=task).fit(DATA) for spec in (SPEC, f"{SPEC},paillier=2048")
    )
    for name, table in plain.tables.items():
        np.testing.assert_allclose(encrypted.tables[name].base, table.base, atol=1e-5)
    np.testing.assert_allclose(encrypted.layers["mean"], plain.layers["mean"], atol=1e-5)
    # 39 numbers take two ciphertexts of 512 bytes, whichever items the client has.
    assert encrypted.traffic.uploaded == 3 * 4 * 2 * 512
    assert encrypted.traffic.downloaded == 3 * 4 * 512


def test_the_server_gets_ciphertexts_alone_and_no_two_alike(monkeypatch):
    seen, total = [], paillier.BlindServer.total

    def recorded(server, uploads):
        uploads = list(uploads)
        seen.extend(each for message in (server.model, *uploads) for each in message)
        return total(server, uploads)

    monkeypatch.setattr(paillier.BlindServer, "total", recorded)
    model = build_model(f"{SPEC},paillier=2048")
    public = model.public(DATA)
    simulator = model.simulator(public, DATA)
    list(model.train(public, Server(simulator)))
    key = simulator.server.key
    assert len(set(seen)) == len(seen) == 3 * (1 + 4 * 2)
    # Without its random factor, a ciphertext is 1 + message × modulus, which anyone can read.
    assert all(each % key.modulus != 1 for each in seen)
    with pytest.raises(AttributeError):
        key._scheme.decrypt(key._scheme.encrypt(1))


def test_a_ciphertext_is_the_textbook_s():
    secret, modulus = keys()._scheme.secret_key, keys().public.modulus
    (ciphertext,) = keys().public.encrypted(b"\x07\x01")
    power = pow(int(ciphertext), secret.lambda_, modulus**2)
    assert (power - 1) // modulus * pow(secret.lambda_, -1, modulus) % modulus == 263


def test_the_largest_numbers_of_the_most_clients_carry_into_no_neighbour():
    numbers = np.resize([32767.5, -32767.5, 0, 2.0**-24], 33)
    total = keys().public.encrypted(paillier._as_words(numbers).tobytes())
    for _ in range(24):
        total = keys().public.added(total, total)
    words = np.frombuffer(keys().decrypted(total), "<u8")[:33]
    assert np.array_equal(paillier._from_words(words, 2**24), numbers * 2**24)


@pytest.mark.parametrize("number", [32768.0, -1e9, np.nan])
def test_a_number_that_does_not_fit_stops_the_run(number):
    with pytest.raises(InputError, match="too large to encrypt"):
        paillier._as_words(np.array([0, number]))


def test_what_would_only_look_encrypted_is_refused():
    with pytest.raises(InputError, match="cannot take '512'"):
        build_model("fedmf:paillier=512")
    with pytest.raises(InputError, match="not both"):
        build_model("fedmf:paillier=2048,epsilon=8")
    with pytest.raises(InputError, match="only the simulator takes 'paillier'"):
        deployable(build_model("fedmf:paillier=2048"))
