"""Files in `format-1/` are never written again: every later release must go on from them.

They were copied during round 4 of `SPEC` on the shop, with one node. `noisy-state` is from a second
run, in which that node had an epsilon of 4, and `noisy-run` is both sides of a third like it.
`noisy-model` is from `fit`, with an epsilon of 8 and `trust=nobody`.
"""

import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

import newcomer
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.data.reading import read
from newcomer.federated.deployment.clients import NodeState
from newcomer.federated.deployment.keys import NodeKey, ServerKeys, make_keys
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
from newcomer.federated.deployment.server import group_of
from newcomer.federated.models.fr_csu.clicks import MIX_VALIDATION
from newcomer.federated.models.fr_csu.recipe import ITEM_COUNTS
from newcomer.federated.privacy.group import Group
from newcomer.models.spec import build_model
from newcomer.storage.migrations import upgraded
from shop import write_shop

KEPT = Path(__file__).with_name("format-1")
SPEC = "fedmf:rounds=6,width=2"


def test_a_run_resumes_from_a_checkpoint_of_format_1(loopback, tmp_path, capsys):
    federation = loopback(nodes=1, dataset=read([write_shop(tmp_path / "shop")]))
    shutil.copytree(KEPT, tmp_path, dirs_exist_ok=True)
    before = NodeState.load(tmp_path / "state-1")
    assert list(before.users) == [f"{team}{n}" for team in "ab" for n in range(1, 7)]
    assert before.private["user"].shape == (12, 1, 2)

    model, _ = federation.finish(federation.server(SPEC), federation.node(1))
    assert "Resuming after round 3 of 6" in capsys.readouterr().err
    assert model.scorer.traffic.answers == 6 * 12
    assert NodeState.load(tmp_path / "state-1").run == before.run


@pytest.mark.parametrize(("count", "colluders"), [(3, 0), (6, 1)])
def test_keys_of_format_1_are_signed_and_the_nodes_keep_theirs(tmp_path, count, colluders):
    """No private key is kept with the tests. That format differed only in its bare .pub files."""
    for path in make_keys(keys := tmp_path / "keys", count):
        public = NodeKey.read(path).private.public_key()
        bare = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        path.with_suffix(".pub").write_bytes(b"newcomer public key, format 1\n" + bare)
    node, kept = NodeKey.read(keys / "node-2.key"), (keys / "node-2.key").read_bytes()
    assert group_of(ServerKeys.read(keys)).name_of(node.private, node.authority) == "node-2"

    (keys / "authority.pem").rename(tmp_path / "offline")
    with pytest.raises(InputError, match=r"is not signed.*federate keys"):
        ServerKeys.read(keys)
    (tmp_path / "offline").rename(keys / "authority.pem")
    assert make_keys(keys, count) == []
    (keys / "authority.pem").unlink()
    group = group_of(ServerKeys.read(keys))
    assert group.protects()
    assert group.name_of(node.private, node.authority) == "node-2"
    assert (keys / "node-2.key").read_bytes() == kept
    assert Group({"node-2": group.certificates["node-2"]}).colluders == colluders


def test_what_a_checkpoint_of_format_1_has_polled_is_not_asked_again():
    polls = {"census": {"census": 1}, "survey": {"survey": 2}}
    fields = upgraded("server/state", 1, {"polls": polls})
    assert fields["polls"] == {ITEM_COUNTS: {ITEM_COUNTS: 1}, MIX_VALIDATION: {MIX_VALIDATION: 2}}


def test_a_ledger_of_format_1_claims_no_epsilon_and_refills_nothing(tmp_path):
    shutil.copytree(KEPT / "noisy-state", tmp_path, dirs_exist_ok=True)
    with pytest.warns(NewcomerWarning, match="No epsilon holds for what this node sent earlier"):
        policy = PrivacyPolicy(tmp_path, Protection(4))
    assert policy.state.ledger.releases[0].count == 4
    # Four of its six rounds had too little noise to go on within the same epsilon.
    with pytest.raises(InputError, match="used up"):
        policy.check_budget(policy.state.run)


def test_a_model_file_of_format_1_claims_no_epsilon():
    with pytest.warns(NewcomerWarning, match="epsilon 8 by a release in which that did not hold"):
        shop = newcomer.load(KEPT / "noisy-model")
    assert shop.model == build_model(SPEC)
    assert len(shop.recommend(liked=["s1"])) == 10


@pytest.mark.slow
def test_a_run_with_noise_resumes_from_format_1_and_claims_no_epsilon(loopback, tmp_path):
    federation = loopback(nodes=1, dataset=read([write_shop(tmp_path / "shop")]))
    shutil.copytree(KEPT / "noisy-run", tmp_path, dirs_exist_ok=True)
    server = federation.server_command(SPEC)
    node = federation.node_command(1, "--epsilon", 12, "--state", tmp_path / "state-1")
    server.ends()
    node.ends()
    assert "Resuming after round 3 of 6" in server.said
    assert "No privacy budget holds" in server.said
    assert "so far: 12.00. No epsilon holds for what this node sent earlier" in node.said
    assert newcomer.load(federation.out).model.epsilon is None
