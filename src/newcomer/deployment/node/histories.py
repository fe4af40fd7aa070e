"""A node's data in the server's terms: its catalogue's positions, and its rating scale."""

from dataclasses import replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale

_OTHER_CATALOGUE = "Check that this is the right server, and use the item ids of its items.csv."


def translated(local: Dataset, public: Dataset, *, noisy: bool) -> Profiles:
    """A `noisy` node never stops for what its users did: the server would learn that for free."""
    positions = public.catalog.items.find(local.catalog.items)
    _check_titles(local.catalog, public.catalog, positions)
    profiles = local.profiles.with_items(positions[local.profiles.items])
    known = profiles.items != MISSING
    if not known.all():
        unknown = local.catalog.items.take(np.unique(local.profiles.items[~known]))
        if not known.any() and not noisy:
            raise _none_of(unknown)
        warn(
            f"Skipped {np.count_nonzero(~known):,} of {len(known):,} interactions, with "
            f"{len(unknown):,} items that are not in the server's catalogue: {some_of(unknown)}."
        )
    profiles = profiles.where(known)
    if public.scale is None or local.scale is None:
        return profiles
    ratings, ends = profiles.ratings, np.array([local.scale.low, local.scale.high])
    _check_ratings(ends if noisy else ratings, public.scale)
    opinions = np.where(np.isnan(ratings), profiles.opinions, public.scale.opinions(ratings))
    return replace(profiles, opinions=opinions)


def _check_titles(local: Catalog, public: Catalog, positions: Ints) -> None:
    """Two catalogues that both number their items would agree on the ids."""
    listed = np.flatnonzero([bool(title) for title in local.titles(np.arange(len(local)))])
    shared = listed[positions[listed] != MISSING].tolist()
    if len(listed) and not shared:
        raise _none_of(local.items.take(listed))
    titles = {item: (local.title(item), public.title(positions[item])) for item in shared}
    titled = {item: pair for item, pair in titles.items() if all(pair)}
    unlike = [item for item, (ours, theirs) in titled.items() if ours.lower() != theirs.lower()]
    if 2 * len(unlike) > len(titled):
        ours, theirs = titled[unlike[0]]
        cause = (
            f"the server has another catalogue: {len(unlike):,} of {len(titled):,} titles differ, "
            f"and its item {local.items[unlike[0]]!r} is {theirs!r}, not {ours!r}"
        )
        cure = "If they are the same items, leave items.csv out: a node needs none."
        raise InputError(cause, f"{_OTHER_CATALOGUE} {cure}")


def _none_of(items: list[str]) -> InputError:
    cause = f"the server has another catalogue, with none of the items {some_of(items)}"
    return InputError(cause, _OTHER_CATALOGUE)


def _check_ratings(ratings: Floats, scale: Scale) -> None:
    for rating in ratings[(ratings < scale.low) | (ratings > scale.high)][:1]:
        cause = f"the rating {rating:g} is outside the server's {scale.low:g} to {scale.high:g}"
        cure = "Put the ratings on that scale and give it as --scale, or ask for another one."
        raise InputError(cause, cure)
