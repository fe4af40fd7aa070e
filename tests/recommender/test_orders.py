"""Lists made together against the same lists made one by one."""

import pytest

import newcomer
from newcomer.data.writing import write_folder
from newcomer.recommender import listing
from newcomer.recommender.listing import Request
from newcomer.recommender.orders import Order, rankings_for
from newcomer.recommender.recommender import digest_of
from planted import planted


@pytest.mark.parametrize("model", ["als", pytest.param("blend:fast=true", marks=pytest.mark.slow)])
def test_only_orders_of_one_shape_are_scored_together(model, tmp_path, monkeypatch):
    data = planted(users=60, items=45, likes=8)
    write_folder(data, tmp_path)
    fitted = newcomer.fit(tmp_path, model=model, text_model=None)
    digest, items = digest_of(fitted), data.catalog.items
    nobody = {"user": None, "liked": [], "disliked": [], "attributes": {}}
    people = [
        nobody,
        nobody | {"user": data.users[0]},
        nobody | {"attributes": data.profiles.attributes.row(1)},
        nobody | {"liked": [items[2]], "disliked": [items[3]]},
    ]
    shapes = [(5, False, False), (5, True, False), (7, False, False), (5, False, True)]
    orders, expected = [], []
    for person in people:
        for k, repeats, explain in shapes:
            request = Request(digest.shown, k, repeats, (), None, explain)
            orders.append(Order.of(digest, request, **person))
            expected.append(fitted.recommend(k=k, repeats=repeats, explain=explain, **person))

    sizes, for_people = [], listing.for_people
    monkeypatch.setattr(listing, "for_people", lambda *a: sizes.append(len(a[1])) or for_people(*a))
    for together, alone in zip(rankings_for(digest, orders), expected, strict=True):
        assert [(r.item, r.reason) for r in together] == [(r.item, r.reason) for r in alone]
        assert [r.score for r in together] == pytest.approx([r.score for r in alone], abs=1e-4)
        assert together.personal == alone.personal
    assert sizes == [4, 4, 4, 1, 1, 1, 1]
