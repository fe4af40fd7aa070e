"""The signals that read the order and the times of likes."""

from dataclasses import replace

import numpy as np
import pytest

from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.models.blend.columns import Columns
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.season import Season
from newcomer.models.blend.signals.sequel import Sequel
from newcomer.models.blend.signals.signal import Material
from newcomer.models.blend.signals.trails import Trails
from planted import planted

# Everyone walks eight steps round a ring of items, so only the order tells ahead from behind.
WALKS = Profiles.liking([(start + np.arange(8)) % 60 for start in range(600)])


def said(kind, histories, asked, item_count=60):
    data = replace(planted(users=len(histories)), profiles=histories)
    return kind.learn(Material(data, 0)).values(Evidence(asked, Columns(item_count)))


def timed(items, times):
    people = np.arange(len(items))
    return Profiles.from_events(Table(len(items)), people, np.array(items), times=np.array(times))


@pytest.mark.parametrize(("kind", "name"), [(Trails, "trails"), (Sequel, "sequel soon")])
def test_what_lies_ahead_beats_what_lies_behind(kind, name):
    (votes,) = said(kind, WALKS, Profiles.liking([[20, 21, 22]]))[name]
    assert votes[[23, 24]].min() > votes[[19, 18, 50]].max()


@pytest.mark.parametrize("kind", [Trails, Sequel])
def test_a_like_of_an_added_item_does_no_harm(kind):
    for values in said(kind, WALKS, Profiles.liking([[20, 21], [20, 21, 61], [61]]), 62).values():
        assert np.corrcoef(values[0, 22:60], values[1, 22:60])[0, 1] > 0.99
        assert np.isfinite(values).all()


def test_the_season_favours_what_was_liked_around_a_person_s_last_like():
    days = np.arange(2000.0)
    summer, winter, always = 0, 1, 2
    items = np.where(days % 2, always, np.where(days < 1000, summer, winter))
    asked = timed([always] * 4, [100, 1900, 9000, np.nan])
    early, late, today, untimed = said(Season, timed(items, days), asked)["season"][:, :3]
    assert early[summer] > 0 > early[winter]
    assert min(late[winter], today[winter]) > 0 > max(late[summer], today[summer])
    assert early[always] == pytest.approx(0, abs=0.05)
    assert not untimed.any()


def test_data_without_times_has_no_season():
    assert Season.learn(Material(replace(planted(users=600), profiles=WALKS), 0)) is None
