"""The one way to a list.

resolve    ids to profiles, and filters to the items that may be listed    resolve.py
retrieve   candidates: a plain model takes every item                      rank.py, by the scorer
extract    features: a plain model has its own score alone                 rank.py, by the scorer
rank       the best candidates, by score                                   rank.py, by the scorer
rerank     pins, boosts, new items, variety, variants and caps             rerank.py
explain    the reasons for each item                                       explain.py
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from newcomer.core.catalog import MISSING
from newcomer.core.errors import some_of, warn
from newcomer.core.profiles import Profiles
from newcomer.numeric.topk import LAST
from newcomer.recommender.context import ModelContext
from newcomer.recommender.explain import explain
from newcomer.recommender.query import Query, RankQuery
from newcomer.recommender.rank import are_personal, rank
from newcomer.recommender.rerank import rerank
from newcomer.recommender.resolve import ResolvedQuery, item_ids, missing, resolve, with_rules
from newcomer.recommender.results import ListBatch, Ranking, Reason, ScoredItem


def run(context: ModelContext, query: ResolvedQuery) -> ListBatch:
    """A list for each person of the query."""
    items, scores = rank(query) if query.rules is None else rerank(context, query, query.rules)
    lists = ListBatch(items, scores, are_personal(context, query, items, scores))
    return explain(context, query, lists) if query.options.explain else lists


def run_for_items(context: ModelContext, asked: RankQuery) -> Ranking:
    """All of the given items but the hidden, in the person's order. Unknown ones come last."""
    fields, catalog = {**vars(asked)}, context.catalog
    names = [*dict.fromkeys(item_ids(fields.pop("items")))]
    if unknown := missing(names, positions := catalog.items.find(names)):
        warn(f"Items that the model does not know come last: {some_of(unknown)}.")
    known = np.sort(positions[positions != MISSING])
    known = known[~catalog.hidden[known]]
    query = resolve(context, Query(**fields, k=max(len(known), 1), repeats=True), known)
    query = with_rules(context, query, keeps_all=True, due_first=False, products=None)
    ranking = run(context, query).ranking(0, catalog, query.columns)
    reasons = (Reason("none", (), "The model does not know this item."),) * asked.explain
    ranking += (
        ScoredItem(name, LAST, "", reasons, dict.fromkeys(query.columns)) for name in unknown
    )
    return ranking


def run_batched(context: ModelContext, queries: Sequence[ResolvedQuery]) -> list[Ranking]:
    """One person's list for each. Those that differ only in the person are scored at once."""
    groups, rankings = defaultdict(list), dict[int, Ranking]()
    for n, query in enumerate(queries):
        is_plain = query.scorer is context.scorer and not (query.rules or query.options.explain)
        shares = is_plain and len(queries) > 1
        groups[(query.k, query.options.repeats, query.items.tobytes()) if shares else n].append(n)
    for group in groups.values():
        people = Profiles.stacked([queries[n].people for n in group])
        lists = run(context, queries[group[0]]._replace(people=people))
        rankings |= {
            n: lists.ranking(row, context.catalog, queries[n].columns)
            for row, n in enumerate(group)
        }
    return [rankings[n] for n in range(len(queries))]
