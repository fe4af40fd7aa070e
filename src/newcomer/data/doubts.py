"""What may not be as the data's owner meant it, and the flag that would mend it."""

import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import some_of
from newcomer.data.events import Events
from newcomer.data.names import NO_VALUE
from newcomer.data.summary import Outline
from newcomer.data.times import are_dates

_FEE = re.compile(
    r"(?i)([^\W_]+[\W_]+){0,2}(postage|shipping|carriage|delivery|freight|fees?|(sur)?charges?"
    r"|commission|handling|bad debt|versand(kosten)?|porto)"
    r"([\W_]+(protection|insurance|costs?|\d+))?"
    r"|post|ship|manual|discount|coupon|samples|adjustment|rounding|deposit|tip|tax|vat|gift.?wrap\w*"
)
_PLACEHOLDERS = {*NO_VALUE, "0", "-1", "guest", "anonymous", "unknown"}
_FEWEST_FOR_A_CRAWLER = 30
_MOST_FLAGS = 20


def doubts(
    dataset: Dataset, outlines: Sequence[Outline], events: Sequence[Events]
) -> Iterator[str]:
    catalog, profiles = dataset.catalog, dataset.profiles
    if not len(profiles.items):
        yield "There is no history yet, so lists will rest on the items' attributes alone."
    elif not len(profiles.likes.items):
        yield "Nothing counts as a like. --scale and --liked-from say how ratings are meant."
    yield from _unmatched(outlines, "items", [n for table in events for n in table.items.names])
    yield from _unmatched(outlines, "users", [n for table in events for n in table.users.names])
    if fees := likely_fees(dataset):
        yield fees_in_words(dataset, fees)
    yield from _odd_users(dataset)
    scale, ratings = dataset.scale, profiles.ratings
    if scale and scale.high > 1 and 10 * (zeros := np.count_nonzero(ratings == 0)) > len(ratings):
        yield f"{zeros:,} ratings are 0, a dislike. If 0 means not rated, give --unrated 0."
    if len(catalog.triples) and catalog.triples[:, ::2].max() < 0:
        yield "No triple names an item. An end of a triple is an item only if it equals its id."
    if not catalog.attributes.columns and not len(catalog.triples):
        yield "Only likes describe the items. With items.csv, new ones need not wait for any."


def likely_fees(dataset: Dataset) -> list[str]:
    """Items that are named like a charge, the most frequent first. Nobody rates postage."""
    catalog = dataset.catalog
    if dataset.scale is not None:
        return []
    uses = np.bincount(dataset.profiles.items, minlength=len(catalog))
    used = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)].tolist()
    fees = (item for item in used if _FEE.fullmatch(catalog.title(item) or catalog.items[item]))
    return [catalog.items[item] for item in fees][:_MOST_FLAGS]


def fees_in_words(dataset: Dataset, fees: Sequence[str]) -> str:
    titles = map(dataset.catalog.title, dataset.catalog.items.find(fees).tolist())
    named = ", ".join(f"{i} ({t})" if t else i for i, t in zip(fees, titles, strict=True))
    return f"These look like postage or fees, which --drop-item leaves out: {named}."


def _unmatched(outlines: Sequence[Outline], part: str, active: list[str]) -> Iterator[str]:
    tables = [outline for outline in outlines if outline.part == part and outline.ids]
    listed = dict.fromkeys(name for table in tables for name in table.ids)
    named = dict.fromkeys(name for name in active if not name.startswith(GUEST))
    if not (listed and named):
        return
    origin = " or ".join(table.origin for table in tables)
    idle = [name for name in listed if name not in named]
    if unlisted := [name for name in named if name not in listed]:
        share = f"{len(unlisted):,} of the interactions' {len(named):,} {part}"
        yield f"{share} are not in {origin}, so have no attributes: {some_of(unlisted)}."
        loosely = {_loose(name): name for name in idle}
        if pairs := [(name, loosely[_loose(name)]) for name in unlisted if _loose(name) in loosely]:
            yield (
                f"{len(pairs):,} of those are there with other capitals, spaces or zeros, such as "
                f"{pairs[0][0]!r} and {pairs[0][1]!r}. Ids must be written alike to match."
            )
    if idle:
        share = f"{len(idle):,} of the {len(listed):,} {part} in {origin}"
        yield f"{share} have no interaction: {some_of(idle)}."


def _loose(name: str) -> str:
    return name.strip().casefold().removesuffix(".0").lstrip("0")


def _odd_users(dataset: Dataset) -> Iterator[str]:
    """Those who meet far more items than others do, or meet them faster than a person can."""
    profiles, users = dataset.profiles, dataset.named_users()
    if not len(profiles.items):
        return
    met = profiles.distinct().lengths[users]
    usual = max(np.quantile(met, 0.95, method="lower"), 1)
    is_odd = met >= np.where(2 * met > len(dataset.catalog), 5, 10) * usual
    if are_dates(profiles.times) and dataset.scale is None:
        # The lines of one order have one time, which is no haste.
        gaps = np.diff(profiles.times, prepend=np.nan)
        hasty = np.bincount(profiles.people[(gaps > 0) & (gaps <= 2)], minlength=len(profiles))
        is_odd |= hasty[users] > 0.8 * profiles.lengths[users]
    order = np.argsort(-met, kind="stable")
    busiest = dataset.users[users[order[0]]]
    if busiest.casefold() in _PLACEHOLDERS and met[order[0]] > 2 * usual:
        yield f"The busiest user is {busiest!r}. If that means nobody, give --guest={busiest}."
    elif len(odd := order[(is_odd & (met >= _FEWEST_FOR_A_CRAWLER))[order]]):
        names = [name.removeprefix(GUEST) for name in dataset.users.take(users[odd])]
        yield (
            f"These look like crawlers or shared accounts: {some_of(names)}. The first met "
            f"{met[odd[0]]:,} items, where 95% of users meet {usual:,} or fewer. "
            f"{shlex.quote(f'--drop-user={names[0]}')} leaves it out."
        )
