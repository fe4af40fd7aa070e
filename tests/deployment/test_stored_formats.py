"""Files in `format-1/` are never written again: every later release must go on from them.

They were copied during round 4 of `SPEC` on the shop, with one node. `noisy-state` is from a second
run, in which that node had an epsilon of 4.
"""

import shutil
from pathlib import Path

import pytest

from newcomer.data.reading import read
from newcomer.deployment.node.memory import NodeMemory
from shop import write_shop

KEPT = Path(__file__).with_name("format-1")
SPEC = "fedmf:rounds=6,width=2"


def test_a_run_resumes_from_a_checkpoint_of_format_1(loopback, tmp_path, capsys):
    federation = loopback(nodes=1, dataset=read([write_shop(tmp_path / "shop")]))
    shutil.copytree(KEPT, tmp_path, dirs_exist_ok=True)
    before = NodeMemory.load(tmp_path / "state-1")
    assert list(before.users) == [f"{team}{n}" for team in "ab" for n in range(1, 7)]
    assert before.private["user"].shape == (12, 1, 2)

    model, _ = federation.finish(federation.server(SPEC), federation.node(1))
    assert "Resuming after round 3 of 6" in capsys.readouterr().err
    assert model.scorer.traffic.answers == 6 * 12
    assert NodeMemory.load(tmp_path / "state-1").run == before.run


def test_a_ledger_of_format_1_remembers_what_was_spent():
    ledger = NodeMemory.load(KEPT / "noisy-state").ledger
    assert (ledger.epsilon, ledger.left, ledger.releases[0].count) == (4, 2, 4)
    for _ in range(2):
        ledger = ledger.charged(4, ledger.run, 1.0, 1)
    assert ledger.spent() == pytest.approx(4, rel=0.002)
    assert ledger.charged(4, "another run", 1.0, 1) is None
