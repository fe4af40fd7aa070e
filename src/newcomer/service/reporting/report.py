"""From the list log to figures for each placement, arm, day and new item, and to a verdict."""

import json
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sql
from pydantic import BaseModel, Field

from newcomer.service.reporting import statistics
from newcomer.service.reporting.arms import Arm
from newcomer.service.reporting.ledger import OTHER_PLACEMENT
from newcomer.service.reporting.list_ids import first_key
from newcomer.service.reporting.statistics import Moments, RateEstimate
from newcomer.service.reporting.tables import lists, trials

MOST_NEW_ITEMS = 200
# In the order in which they decide between two arms.
_MEASURES = {
    "revenue_per_person": "revenue for a person",
    "conversion": "conversion",
    "click_rate": "click rate",
}
_EPOCH = date(1970, 1, 1)
_KEYS = ("test", "day", "placement")
_GROUPINGS = [(*key, *more) for key in ((), ("day",), ("test",)) for more in ((), ("placement",))]

Placement = Annotated[str | None, Field(description="Null stands for all, with each person once.")]


class Figures(BaseModel):
    people: int
    lists: int
    anonymous_lists: int = Field(description="Lists with no `user`. They are in no rate.")
    clicks: int
    purchases: int
    revenue: float
    click_rate: RateEstimate = Field(description="The share of a person's lists that got a click.")
    conversion: RateEstimate = Field(description="The share of people who bought.")
    revenue_per_person: RateEstimate


class Row(Figures):
    placement: Placement
    arm: Arm


class Day(Row):
    day: date = Field(description="On which the lists were shown, in UTC.")


class NewItem(BaseModel):
    """For all the time that it was new, whatever the period."""

    item: str
    title: str
    lists: int
    clicks: int
    purchases: int
    revenue: float
    click_rate: RateEstimate = Field(description="The share of its lists in which it was clicked.")


class ArmComparison(BaseModel):
    """Of the test's lists alone."""

    placement: Placement
    ahead: Arm | None
    verdict: str
    a: Figures
    b: Figures
    differences: dict[str, RateEstimate] = Field(description="For each rate, arm b less arm a.")


class Report(BaseModel):
    verdict: str = Field(description="Which arm is ahead, or why that cannot be said.")
    ahead: Arm | None
    test: str | None = Field(description="The name of the file that `--versus` had.")
    warnings: list[str]
    rows: list[Row]
    totals: list[Row]
    comparisons: list[ArmComparison] = Field(description="Over all placements, and then for each.")
    days: list[Day]
    new_items: list[NewItem] = Field(description="Those that were shown most.")
    kept_days: int = Field(description="For how long a list stays in the log.")


class Sums(NamedTuple):
    """What the figures of a group of people are made from. The counts have anonymous lists too."""

    lists: int = 0
    anonymous_lists: int = 0
    clicks: int = 0
    purchases: int = 0
    revenue: float = 0
    click_rate: Moments = Moments(0, 0, 0, 0)
    conversion: Moments = Moments(0, 0, 0, 0)
    revenue_per_person: Moments = Moments(0, 0, 0, 0)

    @property
    def people(self) -> int:
        return self.conversion.size

    def figures(self) -> dict[str, Any]:
        return self._asdict() | {
            "people": self.people,
            "revenue": _money(self.revenue),
            "click_rate": statistics.share(self.click_rate.total, self.people),
            "conversion": statistics.share(self.conversion.total, self.people),
            "revenue_per_person": statistics.amount(self.revenue_per_person),
        }


class Segment(NamedTuple):
    """None stands for all tests, days or placements."""

    test: str | None
    day: int | None
    placement: str | None
    arm: Arm


def report(
    connection: sql.Connection,
    period: tuple[float, float],
    test: str | None,
    title_of: Callable[[str], str],
    kept_days: int,
) -> Report:
    """`test` is the running one. Without it, the arms of the period's latest test are compared."""
    during = (lists.c.id >= first_key(period[0])) & (lists.c.id < first_key(period[1]))
    sums = _sums(connection, during)
    if test is None and any(group.test for group in sums):
        latest = sql.select(lists.c.test).where(during, lists.c.test.is_not(None))
        test = connection.scalar(latest.order_by(lists.c.id.desc()).limit(1))
    rows, days = [], []
    for group in sorted(sums, key=lambda g: (g.day or 0, g.placement or "", g.arm)):
        if group.test is None:
            row = {"placement": group.placement, "arm": group.arm, **sums[group].figures()}
            if group.day is None:
                rows.append(Row(**row))
            else:
                days.append(Day(day=_EPOCH + timedelta(group.day), **row))
    tested = sorted({group.placement for group in sums if group.test == test and group.placement})
    comparisons = [
        compare(name, *(sums.get(Segment(test, None, name, arm), Sums()) for arm in ("a", "b")))
        for name in ([None, *tested] if test else [])
    ]
    no_test = "No test is running. To compare two models, start `serve` with --versus."
    return Report(
        verdict=comparisons[0].verdict if test else no_test,
        ahead=comparisons[0].ahead if test else None,
        test=test,
        warnings=_warnings(rows, comparisons),
        rows=[row for row in rows if row.placement],
        totals=[row for row in rows if not row.placement],
        comparisons=comparisons,
        days=days,
        new_items=_new_items(connection, title_of),
        kept_days=kept_days,
    )


def compare(placement: str | None, a: Sums, b: Sums) -> ArmComparison:
    """Any of the measures can name a winner, so they share the error rate."""
    error_rate = statistics.ERROR_RATE / len(_MEASURES)
    differences, leads = {}, dict[Arm, list[str]]()
    for measure, words in _MEASURES.items():
        in_a, in_b = getattr(a, measure), getattr(b, measure)
        differences[measure] = gain = statistics.difference(in_a, in_b, error_rate)
        if (gain.low or 0) > 0 or (gain.high or 0) < 0:
            lower, higher = sorted((in_a.mean, in_b.mean))
            by = f"{_percent(higher / lower - 1)} higher" if lower else "the only one above 0"
            arm: Arm = "b" if in_b.mean > in_a.mean else "a"
            leads.setdefault(arm, []).append(f"its {words} is {by}")
    ahead = next(iter(leads), None)
    if statistics.is_uneven(a.people, b.people):
        ahead, verdict = None, "The arms cannot be compared, because the split is uneven."
    elif ahead is None:
        so_far = f"{a.people:,} in arm a and {b.people:,} in arm b"
        verdict = f"It is too early to say which arm is ahead. People so far: {so_far}."
    else:
        verdict = f"Arm {ahead} is ahead: {', and '.join(leads.pop(ahead))}."
        for arm, gains in leads.items():
            verdict += f" In favour of arm {arm}, {', and '.join(gains)}."
    return ArmComparison(
        placement=placement,
        ahead=ahead,
        verdict=verdict,
        a=Figures(**a.figures()),
        b=Figures(**b.figures()),
        differences=differences,
    )


def _sums(connection: sql.Connection, during: sql.ColumnElement[bool]) -> dict[Segment, Sums]:
    """In one statement, so that all the figures are of one moment and the log is read once."""
    keys = [lists.c[name] for name in ("person", "arm", *_KEYS)]
    counts = [
        sql.func.count().label("lists"),
        sql.func.count().filter(lists.c.clicks > 0).label("clicked"),
        *(sql.func.sum(lists.c[name]).label(name) for name in ("clicks", "purchases", "revenue")),
    ]
    daily = sql.select(*keys, *counts).where(during).group_by(*keys).cte()
    found = {}
    for test, day, placement, arm, people, *numbers in connection.execute(
        sql.union_all(*(_grouped(daily, names) for names in _GROUPINGS))
    ):
        samples = (Moments(people, int(numbers[n]), *numbers[n + 1 : n + 3]) for n in (5, 8, 11))
        shown, anonymous, clicks, purchases = map(int, numbers[:4])
        sums = Sums(shown, anonymous, clicks, purchases, numbers[4], *samples)
        found[Segment(test, day, placement, arm)] = sums
    return found


def _grouped(daily: sql.CTE, names: Sequence[str]) -> sql.Select[Any]:
    """Each person is added up, and then the people. A row is a `Segment`, people and `Sums`."""

    def total(numbers: sql.ColumnElement[Any], *where: sql.ColumnElement[bool]) -> Any:
        added = sql.func.sum(numbers)
        return sql.cast(sql.func.coalesce(added.filter(*where) if where else added, 0), sql.Double)

    keys = [daily.c[name] for name in ("person", "arm", *names)]
    counts = ("lists", "clicked", "clicks", "purchases", "revenue")
    people = sql.select(*keys, *(total(daily.c[name]).label(name) for name in counts))
    if "test" in names:
        people = people.where(daily.c.test.is_not(None))
    one = people.group_by(*keys).subquery().c
    is_named = one.person.is_not(None)
    measures = one.clicked / one.lists, sql.case((one.purchases > 0, 1), else_=0), one.revenue
    return sql.select(
        *(one[key] if key in names else sql.cast(sql.null(), daily.c[key].type) for key in _KEYS),
        one.arm,
        sql.func.count(one.person),
        total(one.lists),
        total(one.lists, ~is_named),
        *(total(one[name]) for name in ("clicks", "purchases", "revenue")),
        *(
            total(number, is_named)
            for x in measures
            for number in (sql.case((x > 0, 1), else_=0), x, x * x)
        ),
    ).group_by(one.arm, *(one[name] for name in names))


def _new_items(connection: sql.Connection, title_of: Callable[[str], str]) -> list[NewItem]:
    shown = trials.select().where(trials.c.lists > 0).order_by(trials.c.lists.desc(), trials.c.item)
    return [
        NewItem(
            item=(item := json.loads(row.name)),
            title=title_of(item),
            lists=row.lists,
            clicks=row.clicks,
            purchases=row.purchases,
            revenue=_money(row.revenue),
            click_rate=statistics.share(row.clicks, row.lists),
        )
        for row in connection.execute(shown.limit(MOST_NEW_ITEMS))
    ]


def _warnings(rows: Sequence[Row], comparisons: Sequence[ArmComparison]) -> list[str]:
    found = []
    if uneven := [c for c in comparisons if statistics.is_uneven(c.a.people, c.b.people)]:
        first = uneven[0]
        where = f" at {first.placement!r}" if first.placement else ""
        found.append(
            f"The split is uneven{where}: {first.a.people:,} people in arm a, and"
            f" {first.b.people:,} in arm b. Check that neither arm's requests fail, and that"
            " nothing in the shop depends on `arm`."
        )
    if any(row.placement == OTHER_PLACEMENT for row in rows):
        found.append(f"Placements past the limit are counted together, as {OTHER_PLACEMENT!r}.")
    return found


def _percent(share: float) -> str:
    return f"{share:,.0%}" if share >= 0.1 else f"{share:.1%}"


def _money(total: float) -> float:
    """Without the noise that adding up decimals leaves."""
    return round(total, 8)
