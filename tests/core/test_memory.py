import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import newcomer
from command import run
from newcomer.core import memory
from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.models import registry
from newcomer.models.popular import Popular
from newcomer.recommender.recommender import Recommender
from planted import planted
from shop import write_folder


def test_a_fit_that_cannot_fit_is_refused_with_its_estimate_and_a_cure(tmp_path):
    rows = [(item % 1000, item) for item in range(700_000)]
    source = write_folder(tmp_path / "data", interactions=[("user", "item"), *rows])
    said = run(
        "fit", source, "--out", tmp_path / "m", "--model=ease:most_items=700000", status=2
    ).err
    assert "needs about 1,965.6 GB of memory" in said
    assert "most_items" in said


def test_too_many_long_lists_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 1e8)
    data = planted(users=2000, items=4000, likes=2)
    shop = Recommender(Popular(), data, Popular().fit(data))
    with pytest.raises(newcomer.InputError, match=r"2,000 lists of 4,000 items needs.*Lower k"):
        shop.recommend_many(k=10**9)
    assert len(shop.recommend_many(k=10)) == 2000


@pytest.mark.parametrize(
    "name", sorted({*registry.BUILT_IN} - {"popular", "content", "trending", "session-knn"})
)
def test_a_model_s_estimate_grows_with_the_catalog(name):
    def need(items):
        likes = Profiles.from_events(Table(120), np.arange(items) % 120, np.arange(items))
        return registry.find(name)().memory(replace(planted(items=items), profiles=likes))

    assert 0 < 2 * need(100).size < need(1000).size
    assert need(100).cure


def test_a_container_s_limit_counts(tmp_path, monkeypatch):
    for name, text in {"none": "max\n", "tight": "1000\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "missing", tmp_path / "none"])
    assert memory.free_bytes() > 1e7
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "tight"])
    assert memory.free_bytes() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the limit")
def test_a_limit_on_address_space_counts():
    program = (
        "import psutil; from newcomer.core.memory import free_bytes; me = psutil.Process();"
        "me.rlimit(psutil.RLIMIT_AS, (me.memory_info().vms + 10**8,) * 2); print(free_bytes())"
    )
    assert 5e7 < float(subprocess.check_output([sys.executable, "-c", program])) <= 1e8
