"""Without an extra, whatever needs it names the command that installs it."""

import shlex
import subprocess
import sys

import pytest
import uvicorn

import newcomer
from command import run
from newcomer.core.errors import InputError
from newcomer.models import registry
from newcomer.models.spec import build_model, write_settings
from shop import write_shop

OPTIONAL = (
    *("torch", "triton", "sklearn", "sentence_transformers", "transformers"),
    *("cryptography", "dp_accounting", "flwr", "dask", "distributed"),
)
CURE = f"Run: {shlex.quote(sys.executable)} -m pip install 'newcomer[torch]'"
NETWORKS = "ginrec", "graphsage", "pinsage", "idcf", "fr-csu", "fedmf", "ipfedrec"


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path / "shop")


@pytest.fixture
def uninstall(monkeypatch):
    return lambda module: monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_library_names_the_command(shop, uninstall, name):
    uninstall("torch")
    for model in (name, registry.find(name)()):
        with pytest.raises(InputError) as raised:
            newcomer.fit(shop, model=model)
        assert str(raised.value) == f"fitting {name} needs PyTorch, which is not installed. {CURE}"


@pytest.mark.parametrize(
    "arguments",
    [
        "fit shop --model ginrec --out out",
        "fit shop --settings tuned --out out",
        "evaluate shop --model popular --model fr-csu",
        "tune shop --model pinsage --out out",
        "audit shop --model fr-csu",
        "demo --model ginrec",
        "federate server shop --keys keys --model fr-csu --out out",
        "federate demo shop --nodes 2 --model fedmf --out out",
    ],
)
def test_each_command_names_it_on_one_line(shop, uninstall, monkeypatch, arguments):
    monkeypatch.chdir(shop.parent)
    write_settings(build_model("ginrec"), "tuned", {})
    uninstall("torch")
    assert CURE in run(*arguments.split(), status=2).err


def test_a_refit_names_it_at_the_start(shop, uninstall, tmp_path, monkeypatch):
    model, state = tmp_path / "model", tmp_path / "state"
    newcomer.fit(shop, model="idcf:steps=1").save(model)
    uninstall("torch")
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: pytest.fail("the service started"))
    assert CURE in run("serve", model, "--state", state, "--port", 0, "--refit", "1h", status=2).err
    assert CURE in run("refit", model, "--state", state, "--out", model, status=2).err


def test_a_stored_model_s_settings_can_change_without_pytorch(shop, uninstall):
    fitted = newcomer.fit(shop, model="fr-csu:rounds=1", task="ranking", text_model=None)
    uninstall("torch")
    assert fitted.adjusted(gamma=0.5).model.gamma == 0.5


def test_every_model_and_stored_type_is_imported_with_no_extra():
    """What a server or a node keeps is left out, as only `federate` opens that."""
    code = f"""
import sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
import newcomer.cli.app, newcomer.evaluation.evaluate, newcomer.evaluation.tuning
import newcomer.recommender.fitting, newcomer.service.server
from newcomer.models import registry
from newcomer.storage import tags

for name in registry.BUILT_IN:
    registry.find(name)
for tag in tags._TYPES:
    if not tag.startswith(("server/", "node/", "message/")):
        tags.type_of(tag)
"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
