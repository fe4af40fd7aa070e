"""New text, with the real sentence encoder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import newcomer
from shop import write_folder

ARRIVAL = {"item": "new", "title": "Rockets to a distant galaxy"}


def children_of(served):
    tasks = Path(f"/proc/{served.process.pid}/task")
    return [pid for file in tasks.glob("*/children") for pid in file.read_text().split()]


def has_encoder(pid):
    try:
        return "onnxruntime" in Path(f"/proc/{pid}/maps").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's /proc")
def test_text_is_encoded_once_in_a_process_apart(launch, shop_folder, tmp_path):
    model, fitted = tmp_path / "model", newcomer.fit(shop_folder)
    fitted.save(model)
    one, two = (launch("serve", model, NEWCOMER_CACHE=str(tmp_path / name)) for name in "12")
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(one.post, "items", items=[ARRIVAL])
        one.until(lambda: children_of(one))
        one.post("items", items=[{"item": "c1", "hidden": True}])
        one.tell("ann", "s1")
        assert one.met("ann") == {"s1"}
        assert not adding.done()
    adding.result()

    tables = {
        "items": [[*ARRIVAL], [*ARRIVAL.values()]],
        "interactions": [("user", "item"), ("ann", "s1")],
    }
    added = fitted.add(write_folder(tmp_path / "new", **tables))
    expected = [
        (r.item, pytest.approx(r.score, abs=1e-3)) for r in added.recommend(liked=["new"], k=3)
    ]
    assert {item[0] for item, _ in expected} == {"s"}
    two.until(lambda: "new" in two.ids(k=20))
    assert one.scores(liked=["new"], k=3) == two.scores(liked=["new"], k=3) == expected
    assert not has_encoder(one.process.pid)
    assert not children_of(two)

    (encoder,) = filter(has_encoder, children_of(one))
    one.kill()
    two.until(lambda: not has_encoder(encoder))


def test_without_the_text_model_only_new_text_is_refused(launch, model, name_text_model, tmp_path):
    name_text_model(str(tmp_path / "gone"))
    shop = launch("serve", model)
    assert "text model" in shop.post("items", 503, items=[ARRIVAL])["error"]
    shop.post("items", items=[{"item": "s1", "title": "Space story 1", "genre": "cooking"}])
    assert shop.health()["items"] == 12
    assert "s1" in shop.ids(where={"genre": "cooking"})
