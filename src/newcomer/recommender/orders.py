"""Lists that were asked for one by one, and are made together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from newcomer.core.errors import warn
from newcomer.core.profiles import Profiles
from newcomer.recommender import listing
from newcomer.recommender.digest import Digest
from newcomer.recommender.listing import Request
from newcomer.recommender.lookup import Id, OneOrMany
from newcomer.recommender.person import profile_of
from newcomer.recommender.results import Ranking


class Order(NamedTuple):
    person: Profiles
    request: Request

    @classmethod
    def of(
        cls,
        digest: Digest,
        request: Request,
        user: Id | Profiles | None,
        liked: OneOrMany,
        disliked: OneOrMany,
        attributes: Mapping[str, object],
    ) -> "Order":
        if attributes and not digest.model.reads_user_attributes:
            warn(f"The model {digest.model.name} makes no use of a person's attributes.")
        return cls(profile_of(digest.dataset, user, liked, disliked, attributes), request)


def rankings_for(digest: Digest, orders: Sequence[Order]) -> list[Ranking]:
    """Orders that differ only in the person are scored at once, which costs far less for each."""
    alike, rankings = defaultdict(list), dict[int, Ranking]()
    for n, (_, request) in enumerate(orders):
        shared = request.is_plain and len(orders) > 1
        alike[(request.k, request.repeats, request.items.tobytes()) if shared else n].append(n)
    for group in alike.values():
        people = Profiles.stacked([orders[n].person for n in group])
        lists = listing.for_people(digest, people, orders[group[0]].request)
        rankings |= {n: lists.ranking(row, digest.dataset.catalog) for row, n in enumerate(group)}
    return [rankings[n] for n in range(len(orders))]
