from newcomer.data.reading import extend, read
from newcomer.evaluation.split import Split
from shop import ARRIVALS, write_folder, write_shop


def test_held_out_items_arrive_as_added_ones_do(tmp_path):
    train = read(write_shop(tmp_path / "shop"))
    sequel = [("head", "relation", "tail"), ("s7", "follows", "s6")]
    grown, changed = extend(train, write_folder(tmp_path / "new", items=ARRIVALS, graph=sequel))
    _, arriving = Split("cold", train, grown.catalog, ()).arrivals()
    assert grown.catalog.items.take(arriving) == grown.catalog.items.take(changed) == ["s7", "c7"]
