import numpy as np
import pytest
import torch

from command import run
from gpu_rules import gpu_rules
from newcomer.core.errors import InputError
from newcomer.models import registry
from newcomer.training.run import Run, checked_device
from planted import planted
from shop import write_shop

HAS_GPU = torch.cuda.is_available()
# `private` takes no gradient steps, and needs no PyTorch.
NAMES = [name for name in registry.BUILT_IN if name != "private"]
FEDERATED = [{"name": name} for name in NAMES if registry.find(name).federated]
VARIANTS = [{"name": "fr-csu", "recipe": "paper"}, {"name": "fr-csu", "task": "rating"}]


@pytest.mark.parametrize("settings", FEDERATED + VARIANTS, ids=str)
def test_the_simulator_ends_alike_on_a_gpu_or_under_its_rules(settings, monkeypatch):
    settings, data = dict(settings), planted(users=220, items=20, likes=3, rated=True)
    model = registry.find(settings.pop("name"))(rounds=2, **settings)
    expected = model.fit(data).score(data.profiles, np.arange(20))
    if not HAS_GPU:
        for module in "base", "fr_csu.model":
            monkeypatch.setattr(f"newcomer.federated.models.{module}.tensors_on", gpu_rules)
    scores = model.fit(data, Run("cuda:0")).score(data.profiles, np.arange(20))
    np.testing.assert_allclose(scores, expected, atol=0.02)


def test_each_process_of_torchrun_gets_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert [*map(checked_device, ("cuda", "CUDA:0", "cpu"))] == [
        "cuda:1",
        "cuda:0",
        "cpu",
    ]
    with pytest.raises(InputError, match=r"no GPU 2.*cuda:1"):
        checked_device("cuda:2")


@pytest.mark.parametrize(("device", "message"), [("cuda", "Leave out --device"), ("gpu", "cuda")])
def test_a_device_that_is_not_there_is_refused(device, message, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    shop, out = write_shop(tmp_path / "shop"), tmp_path / "model"
    assert message in run("fit", shop, "--out", out, "--device", device, status=2).err
    assert not out.exists()
