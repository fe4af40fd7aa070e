"""Who and what gets through to a real SuperLink."""

import os
import subprocess
import sys
from base64 import b64encode

import httpx
import pytest

from federated.deployment.loopback import PATIENCE, in_thread, wait_for
from newcomer.core.errors import InputError
from newcomer.federated.deployment.flower import superlink
from newcomer.federated.deployment.flower.connection import ServerConnection
from newcomer.federated.deployment.flower.superlink import LARGEST_BODY, SuperLink
from newcomer.federated.deployment.keys import NodeKey, ServerKeys, make_keys

# isort: split
from flwr.proto.fleet_pb2 import ActivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    make_keys(folder := tmp_path_factory.mktemp("keys"), 4)
    (folder / "node-2.pub").unlink()
    return folder


@pytest.fixture(scope="module")
def link(keys):
    link = SuperLink(ServerKeys.read(keys))
    with link.listening("127.0.0.1", 0) as link.port:
        yield link


def fleet_client(link, key, signer=None):
    signs = NodeAuthHttpInterceptor((signer or key).private, key.private.public_key())
    address = f"127.0.0.1:{link.port}"
    return FleetHttpClient.from_server_address(address, False, key.authority, [signs])


def refusal(address, key, tmp_path):
    with pytest.raises(InputError) as raised:
        ServerConnection(address, key, tmp_path, wait=0).serve(pytest.fail, lambda: False)
    return str(raised.value)


def test_even_a_node_with_a_valid_key_cannot_reach_the_control_api(link, keys):
    others = [route for route in PROTOBUF_REQUEST_TYPES if "/fleet/" not in route[1]]
    assert ("POST", "/v1/control/start-run") in others
    others += [("POST", "/v1/fleet/register-node"), ("GET", "/docs"), ("GET", "/openapi.json")]
    others += [("POST", "/v1/fleet/%2e%2e/control/list-runs"), ("POST", "//v1/control/list-runs")]
    headers = {
        "content-type": "application/protobuf",
        "flwr-public-key": b64encode(ServerKeys.read(keys).nodes["node-1"]),
    }
    with fleet_client(link, NodeKey.read(keys / "node-1.key")) as fleet:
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
    key, signer = (NodeKey.read(keys / f"node-{n}.key") for n in (1, 2))
    public = ServerKeys.read(keys).nodes["node-1"]
    with fleet_client(link, key, signer) as fleet, pytest.raises(httpx.HTTPError, match="401"):
        fleet.ActivateNode(ActivateNodeRequest(public_key=public, heartbeat_interval=30))


def test_a_node_cannot_fetch_another_s_mail(link, keys):
    other = Node(node_id=link.mailboxes["node-3"].node)
    key = NodeKey.read(keys / "node-1.key")
    with fleet_client(link, key) as fleet, pytest.raises(httpx.HTTPError, match="401"):
        fleet.PullMessages(PullMessagesRequest(node=other))


def test_a_node_can_only_reply_and_holds_its_key_alone(link, keys, tmp_path):
    public = ServerKeys.read(keys).nodes["node-3"]
    with fleet_client(link, NodeKey.read(keys / "node-3.key")) as fleet:
        arrival = ActivateNodeRequest(public_key=public, heartbeat_interval=PATIENCE)
        node = Node(node_id=fleet.ActivateNode(arrival).node_id)
        push = PushMessagesRequest(node=node, messages_list=[{}], message_object_trees=[{}])
        with pytest.raises(httpx.HTTPError, match="409"):
            fleet.PushMessages(push)
    said = refusal(f"127.0.0.1:{link.port}", keys / "node-3.key", tmp_path)
    assert "another node is connected" in said


def test_a_node_that_hangs_up_is_gone_without_a_missed_heartbeat(link, keys, monkeypatch):
    mailbox = link.mailboxes["node-4"]
    monkeypatch.setattr(superlink, "HEARTBEAT_DEFAULT_INTERVAL", 1e6)
    with fleet_client(link, NodeKey.read(keys / "node-4.key")) as fleet:
        fleet._client.timeout = httpx.Timeout(PATIENCE, read=0.5)
        with pytest.raises(httpx.ReadTimeout):
            fleet.PullMessages(PullMessagesRequest(node=Node(node_id=mailbox.node)))
    wait_for(lambda: mailbox._connection and not mailbox.connection)


def test_a_reply_goes_in_parts_as_each_request_has_only_30_seconds(link, keys, tmp_path):
    """The gate would refuse it in one piece. Parts that are alike must not be taken for one."""
    reply, mailbox, arrived = (
        os.urandom(LARGEST_BODY) + bytes(LARGEST_BODY),
        link.mailboxes["node-1"],
        [],
    )
    link.largest_update = len(reply)
    connection = ServerConnection(f"127.0.0.1:{link.port}", keys / "node-1.key", tmp_path, PATIENCE)
    node = in_thread(
        connection.serve, lambda message: arrived.append(message) or reply, lambda: arrived
    )
    wait_for(lambda: mailbox.connection)
    link.send("node-1", b"a message")
    node.result(PATIENCE)
    assert (arrived, mailbox.collect()) == ([b"a message"], reply)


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
