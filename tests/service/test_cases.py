"""The small cases of `tests/test_cases.py` that need a service."""

from shop import SOUP


def test_a_fresh_event_is_in_the_very_next_list(shop):
    assert "s1" in shop.ids(user="a1", k=1)
    shop.tell("a1", "s1")
    assert set(shop.ids(user="a1")) == set(SOUP)


def test_a_hidden_item_is_in_no_list(launch, model):
    shop = launch("serve", model)
    people = [{}, {"liked": ["s2"]}, {"attributes": {"team": "A"}}, {"user": "a1"}, {"user": "b1"}]
    shop.post("items", items=[{"item": "s1", "hidden": True}])
    lists = [shop.ids(k=3, **who) for who in people]
    lists.append([item for item, _ in shop.scores("similar", item="s2", k=3)])
    assert all(len(items) == 3 and "s1" not in items for items in lists)
