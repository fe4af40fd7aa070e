"""Who and what gets through to a real SuperLink."""

import ast
import os
import socket
import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import httpx
import pytest
from starlette.responses import RedirectResponse, Response

from federated.deployment.loopback import PATIENCE, in_thread, wait_for
from newcomer.core.errors import InputError
from newcomer.federated.deployment.flower import internals
from newcomer.federated.deployment.flower.connection import ServerConnection
from newcomer.federated.deployment.flower.internals import FleetClient
from newcomer.federated.deployment.flower.payload import Part
from newcomer.federated.deployment.flower.superlink import LARGEST_BODY, SuperLink
from newcomer.federated.deployment.keys import NodeKey, ServerKeys, make_keys
from newcomer.federated.deployment.messages import NodeFaultError

# isort: split
from flwr.app import RecordDict
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    make_keys(folder := tmp_path_factory.mktemp("keys"), 3)
    (folder / "node-2.pub").unlink()
    return folder


@pytest.fixture(scope="module")
def link(keys):
    link = SuperLink(ServerKeys.read(keys))
    with link.listening("127.0.0.1", 0) as link.port:
        yield link


def fleet_client(link, keys, n=1):
    key = NodeKey.read(keys / f"node-{n}.key")
    return FleetClient(f"127.0.0.1:{link.port}", key, httpx.Timeout(PATIENCE))


@contextmanager
def connected(link, keys):
    with fleet_client(link, keys) as fleet:
        fleet.activate()
        try:
            yield fleet
        finally:
            link.mailboxes["node-1"].registration.deactivate()


def refused(status):
    return pytest.raises(httpx.HTTPStatusError, match=f"'{status} ")


def refusal(address, key, tmp_path):
    with pytest.raises(InputError) as raised:
        ServerConnection(address, key, tmp_path, wait=0).serve(pytest.fail, lambda: False)
    return str(raised.value)


def test_one_file_alone_goes_beyond_flower_s_public_api():
    """That is whatever `__all__` leads to, from `flwr` down."""

    def is_public(name):
        parts = name.split(".")
        return all(
            parts[n] in getattr(import_module(".".join(parts[:n])), "__all__", ())
            for n in range(1, len(parts))
        )

    def imported(file):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (start + alias.name for alias in node.names)

    beyond = {
        file.name
        for file in Path(internals.__file__).parent.glob("*.py")
        if any(name.startswith("flwr.") and not is_public(name) for name in imported(file))
    }
    assert beyond == {"internals.py"}


def test_even_a_node_with_a_valid_key_reaches_neither_the_control_api_nor_a_bundle(link, keys):
    others = [route for route in PROTOBUF_REQUEST_TYPES if route[1] not in internals.ROUTES]
    for path in ("control/start-run", "fleet/register-node", "fleet/get-fab"):
        assert ("POST", f"/v1/{path}") in others
    others += [("GET", "/docs"), ("GET", "/openapi.json")]
    others += [("POST", "/v1/fleet/%2e%2e/control/list-runs"), ("POST", "//v1/control/list-runs")]
    headers = {
        "content-type": "application/protobuf",
        "flwr-public-key": b64encode(ServerKeys.read(keys).nodes["node-1"]),
    }
    with fleet_client(link, keys) as fleet:
        for method, path in others:
            url = f"https://127.0.0.1:{link.port}{path}"
            assert fleet._client.request(method, url, headers=headers).status_code == 404, path


def test_behind_the_gate_the_control_api_would_answer_anyone(link):
    from starlette.testclient import TestClient

    headers = {"content-type": "application/protobuf"}
    answer = TestClient(link.gate._superlink).post("/v1/control/list-runs", headers=headers)
    assert answer.status_code == 200


def test_nothing_is_served_without_tls(link):
    with pytest.raises(httpx.TransportError):
        httpx.post(f"http://127.0.0.1:{link.port}/v1/fleet/activate-node", trust_env=False)


def test_a_public_key_is_no_use_without_its_private_one(link, keys):
    with fleet_client(link, keys) as fleet, refused(401):
        fleet._signer._private_key = NodeKey.read(keys / "node-2.key").private
        fleet.activate()


def test_a_node_cannot_fetch_another_s_mail(link, keys):
    with connected(link, keys) as fleet, fleet_client(link, keys, 3) as other, refused(401):
        link.send("node-1", b"a message")
        other.node = fleet.node
        other.pull()


def test_a_key_is_held_by_one_node_at_a_time(link, keys, tmp_path):
    with connected(link, keys):
        said = refusal(f"127.0.0.1:{link.port}", keys / "node-1.key", tmp_path)
        assert link.mailboxes["node-1"].connection
    assert "another node is connected" in said


def test_a_node_can_send_nothing_but_one_reply_to_its_latest_message(link, keys):
    with connected(link, keys) as fleet:
        link.send("node-1", b"first")
        first = Part.read(fleet.pull())
        link.send("node-1", b"second")
        second = Part.read(fleet.pull())
        for records in (first.records(), RecordDict()):
            with refused(409):
                fleet.push(records)
        with refused(413):
            fleet.push(Part(second.exchange, bytes(LARGEST_BODY)).records())
        fleet.push(Part(second.exchange, b"a reply").records())
        with refused(409):
            fleet.push(Part(second.exchange, b"another").records())
        assert link.mailboxes["node-1"].collect() == b"a reply"


def test_half_a_reply_never_counts(link, keys):
    mailbox = link.mailboxes["node-1"]
    with connected(link, keys) as fleet:
        link.send("node-1", b"a message")
        fleet.push(Part.read(fleet.pull())._replace(is_last=False).records())
        assert mailbox.collect() is None
        asking = in_thread(fleet.pull)
        wait_for(lambda: mailbox._exchange.is_over)
        with pytest.raises(NodeFaultError, match="lost on the way"):
            mailbox.collect()
        link.send("node-1", b"again")
        assert Part.read(asking.result(PATIENCE)).payload == b"again"


def test_a_node_that_comes_back_gets_no_message_from_before(link, keys):
    with connected(link, keys):
        link.send("node-1", b"old")
        before = link.mailboxes["node-1"].connection
    with connected(link, keys) as fleet:
        assert link.mailboxes["node-1"].connection not in ("", before)
        fleet._client.timeout = httpx.Timeout(PATIENCE, read=0.5)
        with pytest.raises(httpx.ReadTimeout):
            fleet.pull()
        wait_for(lambda: not link.mailboxes["node-1"].connection)


@pytest.mark.parametrize("call", [FleetClient.pull, FleetClient.heartbeat])
def test_a_node_that_hangs_up_is_gone_whether_it_waits_or_works(link, keys, monkeypatch, call):
    with connected(link, keys) as fleet:
        monkeypatch.setattr(internals, "_HEARTBEAT_SECONDS", 1e6)
        link.mailboxes["node-1"].registration.keep_alive()
        fleet._client.timeout = httpx.Timeout(PATIENCE, read=0.5)
        with pytest.raises(httpx.ReadTimeout):
            call(fleet)
        wait_for(lambda: not link.mailboxes["node-1"].connection)
        with refused(409):
            call(fleet)


def served(link, keys, tmp_path, replies):
    """Starts a node that gives these replies and leaves. Its result is what it was sent."""
    arrived = []

    def serve():
        connection = ServerConnection(f"127.0.0.1:{link.port}", keys / "node-1.key", tmp_path, 0)
        connection.serve(
            lambda message: arrived.append(message) or replies[len(arrived) - 1],
            lambda: len(arrived) == len(replies),
        )
        return arrived

    node = in_thread(serve)
    wait_for(lambda: node.done() or link.mailboxes["node-1"].connection)
    return node


@pytest.mark.parametrize("size", [0, 2 * LARGEST_BODY, 2 * LARGEST_BODY + 1])
def test_a_reply_arrives_whole_even_if_its_node_leaves_at_once(link, keys, tmp_path, size):
    """The gate would refuse a large one in one piece."""
    mailbox, link.largest_update = link.mailboxes["node-1"], size
    node = served(link, keys, tmp_path, [reply := os.urandom(size)])
    link.send("node-1", message := os.urandom(size + 1))
    assert node.result(PATIENCE) == [message]
    assert mailbox.connection
    assert mailbox.collect() == reply
    assert not mailbox.connection


def test_a_node_whose_reply_is_too_large_stays_connected(link, keys, tmp_path):
    mailbox, link.largest_update = link.mailboxes["node-1"], 0
    node = served(link, keys, tmp_path, [bytes(3 * LARGEST_BODY), b"short"])
    link.send("node-1", b"first")
    with pytest.raises(NodeFaultError, match="too large"):
        wait_for(mailbox.collect)
    link.send("node-1", b"second")
    assert node.result(PATIENCE) == [b"first", b"second"]
    assert mailbox.collect() == b"short"


def test_a_node_follows_no_redirect_and_uses_no_proxy(link, keys, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        url, asked = f"http://127.0.0.1:{elsewhere.getsockname()[1]}", []
        monkeypatch.setenv("https_proxy", url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setattr(
            link.gate, "_refusal", lambda _: asked.append(1) or RedirectResponse(url)
        )
        assert "cannot reach" in refusal(f"127.0.0.1:{link.port}", keys / "node-1.key", tmp_path)
        assert asked
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def test_an_answer_that_cannot_be_read_is_no_crash(link, keys, tmp_path, monkeypatch):
    monkeypatch.setattr(link.gate, "_refusal", lambda _: Response(b"<html>"))
    assert "cannot reach" in refusal(f"127.0.0.1:{link.port}", keys / "node-1.key", tmp_path)


def test_a_revoked_key_is_turned_away(link, keys, tmp_path):
    said = refusal(f"127.0.0.1:{link.port}", keys / "node-2.key", tmp_path)
    assert "does not accept the key" in said


def test_another_federation_s_server_is_not_trusted(link, tmp_path):
    (key,) = make_keys(tmp_path / "other", 1)
    assert "is not one that the key" in refusal(f"127.0.0.1:{link.port}", key, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_an_address_that_the_certificate_lacks_is_named(keys, tmp_path):
    with SuperLink(ServerKeys.read(keys)).listening("127.0.0.2", 0) as port:
        said = refusal(f"127.0.0.2:{port}", keys / "node-1.key", tmp_path)
    assert "does not name the address 127.0.0.2" in said


def test_a_server_that_is_not_there_is_named(keys, closed_address, tmp_path):
    said = refusal(closed_address, keys / "node-1.key", tmp_path)
    assert f"cannot reach a server at {closed_address}" in said


def test_a_port_in_use_is_named(link, keys):
    second = SuperLink(ServerKeys.read(keys))
    with (
        pytest.raises(InputError, match="another --port"),
        second.listening("127.0.0.1", link.port),
    ):
        pass


def test_telemetry_is_off_even_if_the_environment_turns_it_on(monkeypatch):
    monkeypatch.setenv("FLWR_TELEMETRY_ENABLED", "1")
    monkeypatch.setenv("FLWR_DISABLE_UPDATE_CHECK", "0")
    code = (
        "import os, newcomer.federated.deployment.flower.payload;"
        "import flwr.supercore.telemetry as telemetry;"
        "print(telemetry.FLWR_TELEMETRY_ENABLED, os.environ['FLWR_DISABLE_UPDATE_CHECK'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0 1\n"
