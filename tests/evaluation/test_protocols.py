from dataclasses import replace

import numpy as np
import pytest

from newcomer import InputError, NewcomerWarning
from newcomer.core.catalog import Ids, Table
from newcomer.core.dataset import GUEST
from newcomer.core.profiles import Profiles
from newcomer.data.reading import extend, read
from newcomer.evaluation.experiment import bins
from newcomer.evaluation.protocols import answers, make_splits
from newcomer.evaluation.split import EvaluationConfig, Split
from planted import planted
from shop import ARRIVALS, write_folder, write_shop

DATA = planted(users=100, items=80, likes=15, rated=True)


def groups_of(dataset=DATA, **choices):
    (split,) = make_splits(dataset, EvaluationConfig(**choices))
    return split, {group.name: group for group in split.groups}


def names(profiles, person, catalog):
    return catalog.items.take(profiles.take(np.array([person])).items)


def test_a_fifth_of_the_users_and_a_tenth_of_the_items_are_held_out():
    split, _ = groups_of()
    assert (len(split.train.users), len(split.train.catalog), len(split.catalog)) == (80, 72, 80)
    assert len(groups_of(cold_share=0.35)[0].train.users) == 65


@pytest.mark.parametrize("clicks", [0, 1, 3, 5, 10])
def test_a_new_user_shows_their_first_likes_and_wants_the_others(clicks):
    split, groups = groups_of()
    group = groups[f"new-users-{clicks}"]
    assert len(group) >= 19
    for person, user in enumerate(DATA.users.find(group.users)):
        likes = names(DATA.profiles.likes, user, DATA.catalog)
        old = [item for item in likes if item in split.train.catalog.items]
        assert names(group.shown, person, split.catalog) == old[:clicks]
        assert names(group.wanted, person, split.catalog) == old[clicks:]
        assert group.shown.attributes.row(person) == DATA.profiles.attributes.row(user)


@pytest.mark.parametrize("name", ["new-users-80%", "known-users"])
def test_the_last_fifth_of_a_history_is_wanted(name):
    group = groups_of()[1][name]
    shown = group.shown.likes.lengths
    assert np.array_equal(shown, (shown + group.wanted.lengths) * 4 // 5)
    assert (group.shown.lengths > shown).all(), "dislikes are part of a history"


def test_new_items_are_wanted_among_themselves_and_among_all():
    _, groups = groups_of()
    alone, among_all = groups["new-items"], groups["new-items-vs-old"]
    assert alone.items.tolist() == list(range(72, 80))
    assert among_all.items.tolist() == list(range(80))
    assert among_all.wanted.items.min() >= 72 > among_all.shown.items.max()


def test_hidden_items_are_neither_offered_nor_wanted():
    catalog = replace(DATA.catalog, hidden=np.arange(80) < 30)
    split, groups = groups_of(replace(DATA, catalog=catalog))
    assert split.catalog.hidden.sum() == 30
    for group in groups.values():
        assert not split.catalog.hidden[np.append(group.items, group.wanted.items)].any()


def test_guests_are_trained_on_and_not_asked():
    users = Ids(tuple(f"{GUEST * (n < 50)}{n}" for n in range(100)))
    split, groups = groups_of(replace(DATA, users=users))
    assert len(split.train.users) == 90
    assert min(int(user) for group in groups.values() for user in group.users) >= 50


def test_with_repeats_only_a_later_purchase_of_something_liked_counts():
    def events(items, times, opinions=None):
        columns = {"times": np.array(times, float), "opinions": opinions}
        return Profiles.from_events(Table(1), np.zeros(len(items), int), np.array(items), **columns)

    shown = events([1, 2, 3], [1, 2, 2], np.array([1, -1, 1]))
    later = events([3, 1, 2, 4], [2, 5, 6, 7])
    assert answers(shown, later, EvaluationConfig(repeats=True)).items.tolist() == [1, 4]
    assert answers(shown, later, EvaluationConfig()).items.tolist() == [4]


def test_rows_with_no_time_are_left_out_of_a_split_by_time_with_a_warning():
    times = np.arange(len(DATA.profiles.items), dtype=float)
    times[:30] = np.nan
    with pytest.warns(NewcomerWarning, match="no timestamp: 30"):
        split, _ = groups_of(
            replace(DATA, profiles=replace(DATA.profiles, times=times)), split="time"
        )
    assert "u0" not in split.train.users


def test_the_papers_protocol_has_both_scenarios():
    few, many = make_splits(DATA, EvaluationConfig(protocol="ginrec"))
    assert (len(few.train.users), len(many.train.users)) == (90, 10)
    (group,) = many.groups
    assert (set(group.shown.lengths), set(group.wanted.lengths)) == ({12}, {3})
    assert len(many.refit.profiles.items) == 10 * 15 + 90 * 12
    assert not group.shown.attributes.columns
    for person in range(len(group)):
        shown, wanted, sample = (
            set(names(part, person, many.catalog))
            for part in (group.shown, group.wanted, group.sample)
        )
        assert (len(sample), wanted <= sample, sample & shown) == (18, True, set())


def test_cold_share_picks_another_scenario():
    split, groups = groups_of(protocol="ginrec", cold_share=0.15)
    assert (len(split.train.users), list(groups)) == (85, ["15%-new-users"])


def test_bins_by_hand():
    train = replace(DATA, profiles=Profiles.liking([[0, 1], [0, 2], [0], [0]]))
    shown = Profiles.liking([[0], [1], [0, 1], range(1, 7), range(10)])
    found = {(by, name): who.tolist() for by, name, who in bins(shown, train) if len(who)}
    assert found == {
        ("history", "0-4"): [0, 1, 2],
        ("history", "5-9"): [3],
        ("history", "10-19"): [4],
        ("popularity", "0-20%"): [1, 3, 4],
        ("popularity", "40-60%"): [2],
        ("popularity", "80-100%"): [0],
        ("history-equal-likes", "1-5"): [0, 1, 2],
        ("history-equal-likes", "6-9"): [3],
        ("history-equal-likes", "10+"): [4],
    }


def test_users_who_share_no_item_cannot_be_split():
    lonely = Profiles.liking([[n] for n in range(5)])
    catalog = replace(
        DATA.catalog.take(np.arange(5)), attributes=Table(5), triples=DATA.catalog.triples[:0]
    )
    data = replace(DATA.take_users(np.arange(5)), catalog=catalog, profiles=lonely)
    with pytest.raises(InputError, match="too small to split"):
        make_splits(data, EvaluationConfig())


def test_held_out_items_arrive_as_added_ones_do(tmp_path):
    train = read(write_shop(tmp_path / "shop"))
    sequel = [("head", "relation", "tail"), ("s7", "follows", "s6")]
    grown, changed, _ = extend(train, write_folder(tmp_path / "new", items=ARRIVALS, graph=sequel))
    _, arriving = Split("cold", train, grown.catalog, ()).arrivals()
    assert grown.catalog.items.take(arriving) == grown.catalog.items.take(changed) == ["s7", "c7"]
