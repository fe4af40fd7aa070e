"""The one way to a list.

resolve    ids to profiles, and filters to the items that may be listed    resolve.py
retrieve   candidates: a plain model takes every item                      rank.py, by the scorer
extract    features: a plain model has its own score alone                 rank.py, by the scorer
rank       the best candidates, by score                                   rank.py, by the scorer
rerank     places for new items, variety and caps                          rerank.py
explain    the reasons for each item                                       explain.py
"""

from collections import defaultdict
from collections.abc import Sequence

from newcomer.core.profiles import Profiles
from newcomer.recommender.context import ModelContext
from newcomer.recommender.explain import explain
from newcomer.recommender.query import Query
from newcomer.recommender.rank import are_personal, in_batches, rank
from newcomer.recommender.rerank import rerank
from newcomer.recommender.resolve import ResolvedQuery, resolve
from newcomer.recommender.results import ListBatch, Ranking


def run(context: ModelContext, asked: Query | ResolvedQuery) -> ListBatch:
    """A list for each person of the query. Resolve it beforehand to give it other people."""
    query = resolve(context, asked) if isinstance(asked, Query) else asked
    parts = []
    for batch in in_batches(query):
        candidates = rank(batch)
        items, scores = rerank(context, batch, candidates) if batch.reranks else candidates[0]
        parts.append(ListBatch(items, scores, are_personal(context, batch, items, scores)))
    lists = ListBatch.joined(parts)
    return explain(context, query, lists) if query.options.explain else lists


def run_batched(context: ModelContext, queries: Sequence[ResolvedQuery]) -> list[Ranking]:
    """One person's list for each. Those that differ only in the person are scored at once."""
    groups, rankings = defaultdict(list), dict[int, Ranking]()
    for n, query in enumerate(queries):
        is_plain = query.scorer is context.scorer and not (query.reranks or query.options.explain)
        shares = is_plain and len(queries) > 1
        groups[(query.k, query.options.repeats, query.items.tobytes()) if shares else n].append(n)
    for group in groups.values():
        people = Profiles.stacked([queries[n].people for n in group])
        lists = run(context, queries[group[0]]._replace(people=people))
        rankings |= {n: lists.ranking(row, context.catalog) for row, n in enumerate(group)}
    return [rankings[n] for n in range(len(queries))]
