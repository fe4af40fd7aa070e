"""`newcomer federate`: keys, and input that is refused before anything starts."""

import shlex
import stat

import pytest

from command import run
from newcomer.core import extras
from newcomer.federated.deployment.flower.connection import address_in
from newcomer.federated.deployment.keys import NodeKey, ServerKeys
from shop import write_shop

NODE = "node shop --out model --server ADDRESS --key keys/node-1.key"
SERVER = "server catalogue --out model --keys keys"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path / "shop")
    write_shop(tmp_path / "catalogue", interactions=None, users=None)
    write_shop(tmp_path / "no-items", items=None)
    run("federate", "keys", "keys", "--nodes", 2)
    key = (tmp_path / "keys" / "node-1.key").read_bytes()
    (tmp_path / "cut.key").write_bytes(key[:200])
    (tmp_path / "newer.key").write_bytes(key.replace(b"format 1", b"format 2"))
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("keys new --nodes 0", "from 1 to 10,000"),
        ("keys new --nodes 2 --address https://example.org:9092", "no https:// and no port"),
        ("keys cut.key --nodes 2", "cannot be made"),
        (NODE, "either --epsilon or --no-noise"),
        (f"{NODE} --no-noise --epsilon 1", "either --epsilon or --no-noise"),
        (f"{NODE} --epsilon nan", "above 0"),
        (f"{NODE} --no-noise --server http://ADDRESS", "https://HOST:PORT"),
        (f"{NODE} --no-noise --server localhost:99999", "https://HOST:PORT"),
        (f"{NODE} --no-noise --key keys/node-1.pub", "holds no node key"),
        (f"{NODE} --no-noise --key keys/server.pem", "holds no node key"),
        (f"{NODE} --no-noise --key cut.key", "cut off"),
        (f"{NODE} --no-noise --key newer.key", "newer release"),
        (f"{NODE} --no-noise --out keys/node-1.key", "would be lost"),
        (f"{NODE} --no-noise --state cut.key", "Give --state"),
        (f"{SERVER} --keys shop", "federate keys"),
        (f"{SERVER} --model ease", "ease is not federated. These are: fr-csu"),
        (f"{SERVER} --model fr-csu:epsilon=8", "each node chooses its noise"),
        (f"{SERVER} --model fr-csu:laplace=8", "only the simulator takes 'laplace'"),
        (f"{SERVER} --quorum 3", "from 1 to 2"),
        (f"{SERVER} --deadline 0", "above 0"),
        (f"{SERVER} --hold-out 1", "below 1"),
        (f"{SERVER} --rounds 0", "rounds"),
        (f"{SERVER} --out keys/authority.pem", "would be lost"),
        (f"{SERVER} --out /dev/stdout", "no plain file"),
        ("server no-items --out model --keys keys", "List them all in items.csv"),
        ("demo shop --out model --nodes 13", "only 12 users"),
        ("demo shop --out model --nodes 2 --dates backwards", "--dates cannot be"),
        ("demo shop --out model --nodes 2 --task rating", "no ratings"),
    ],
)
def test_bad_input_gets_one_message(folder, closed_address, command, words):
    command = command.replace("ADDRESS", closed_address)
    said = run("federate", *shlex.split(command), status=2).err
    assert words in said
    assert said.count("\n") == 1
    assert not [*folder.glob("model*"), *folder.glob("new")]


def test_keys_are_private_and_a_second_call_only_adds(folder):
    keys = folder / "keys"
    first, authority = (
        (keys / "node-1.key").read_bytes(),
        NodeKey.read(keys / "node-1.key").authority,
    )
    (keys / "node-2.pub").unlink()
    said = run("federate", "keys", keys, "--nodes", 10, "--address", "Bücher.example").out
    assert "node-3.key to node-10.key" in said
    server = ServerKeys.read(keys)
    assert list(server.nodes) == [f"node-{n}" for n in (1, *range(3, 11))]
    assert server.addresses == ["localhost", "127.0.0.1", "::1", "xn--bcher-kva.example"]
    assert (keys / "node-1.key").read_bytes() == first
    assert NodeKey.read(keys / "node-10.key").authority == authority
    assert {stat.S_IMODE(path.stat().st_mode) for path in keys.iterdir()} == {0o600}


def test_a_key_survives_being_mailed_through_windows(folder):
    path = folder / "keys" / "node-1.key"
    before = NodeKey.read(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert NodeKey.read(path).private.private_numbers() == before.private.private_numbers()


@pytest.mark.parametrize(
    ("url", "address"),
    [("https://Host:1/", "host:1"), ("host", "host:9092"), ("https://[::1]:7", "[::1]:7")],
)
def test_a_server_s_address_may_be_written_in_several_ways(url, address):
    assert address_in(url) == address


def test_without_flower_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert "[federated]" in run("federate", "keys", "keys", "--nodes", 1, status=2).err
