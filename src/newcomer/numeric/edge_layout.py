"""From a list of edges to the order and numbers that the gated mean reads, in linear time."""

from typing import Any

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints


@njit(cache=True, nogil=True)
def lay_out(
    targets: Ints, heads: Ints, relations: Ints, tails: Ints, by_relation: bool
) -> tuple[Ints, tuple[Any, ...], tuple[Ints, Ints], tuple[Ints, Ints]]:
    """The nodes, the fields of `Edges`, and the (relation, node) pairs of the heads and the tails.

    It is one kernel, because for one person a call of NumPy costs more than its work.
    """
    nodes, places = _number_nodes(targets, tails)
    starts, order = _group(_take(places, heads), len(targets))
    own, other = _take(places, _take(heads, order)), _take(places, _take(tails, order))
    kind_starts, kind_order = _group(_take(relations, order), _bound(relations))
    a_starts, a_nodes, a_rows = _number_pairs(kind_starts, kind_order, own, len(nodes))
    b_starts, b_nodes, b_rows = _number_pairs(kind_starts, kind_order, other, len(nodes))
    edges = starts, own, other, _shares(a_rows if by_relation else own), a_rows, b_rows
    return nodes, edges, (a_starts, a_nodes), (b_starts, b_nodes)


@njit(cache=True, nogil=True)
def by_relation(edges: tuple[Any, ...], a_starts: Ints, b_starts: Ints) -> tuple[Any, ...]:
    """The fields of `Edges` again, with a run for each relation, and the rows counted within it."""
    _, heads, tails, shares, a_rows, b_rows = edges
    of_rows = np.empty(a_starts[-1], np.int32)
    for r in range(len(a_starts) - 1):
        for row in range(a_starts[r], a_starts[r + 1]):
            of_rows[row] = r
    starts, order = _group(_take(of_rows, a_rows), len(a_starts) - 1)
    a_rows, b_rows, ordered = _take(a_rows, order), _take(b_rows, order), np.empty_like(shares)
    for r in range(len(starts) - 1):
        for edge in range(starts[r], starts[r + 1]):
            a_rows[edge] -= a_starts[r]
            b_rows[edge] -= b_starts[r]
            ordered[edge] = shares[order[edge]]
    return starts, _take(heads, order), _take(tails, order), ordered, a_rows, b_rows


@njit(cache=True)
def _number_nodes(targets: Ints, tails: Ints) -> tuple[Ints, Ints]:
    """The `targets`, then the other tails in ascending order. And each one's place among those."""
    places = np.zeros(max(_bound(targets), _bound(tails)), np.int32)
    for tail in tails:
        places[tail] = -1
    nodes, count = np.empty(len(targets) + len(tails), np.int64), len(targets)
    for place, target in enumerate(targets):
        nodes[place], places[target] = target, place
    for node in range(_bound(tails)):
        if places[node] < 0:
            nodes[count], places[node] = node, count
            count += 1
    return nodes[:count].copy(), places


@njit(cache=True)
def _group(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """The start of each of `count` keys' rows, and the stable order that sorts `keys`."""
    starts = np.zeros(count + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    free, order = starts.copy(), np.empty(len(keys), np.int32)
    for place, key in enumerate(keys):
        order[free[key]] = place
        free[key] += 1
    return starts, order


@njit(cache=True)
def _number_pairs(starts: Ints, order: Ints, members: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """Number the distinct pairs of a group and one of `count` members, group after group.

    Returns where each group's pairs start, each pair's member, and each place's pair.
    """
    pair_starts, latest = np.zeros(len(starts), np.int64), np.full(count, -1, np.int64)
    pair_members, pairs = np.empty(len(order), np.int64), np.empty(len(order), np.int32)
    total = 0
    for key in range(len(starts) - 1):
        for place in order[starts[key] : starts[key + 1]]:
            member = members[place]
            if latest[member] < pair_starts[key]:
                latest[member], pair_members[total] = total, member
                total += 1
            pairs[place] = latest[member]
        pair_starts[key + 1] = total
    return pair_starts, pair_members[:total].copy(), pairs


@njit(cache=True)
def _shares(means: Ints) -> Floats:
    """One over the number of edges in each edge's mean."""
    counts, shares = np.zeros(_bound(means), np.int32), np.empty(len(means), np.float32)
    for mean in means:
        counts[mean] += 1
    for edge, mean in enumerate(means):
        shares[edge] = 1 / counts[mean]
    return shares


@njit(cache=True)
def _bound(keys: Ints) -> int:
    highest = 0
    for key in keys:
        highest = max(highest, key)
    return highest + 1


@njit(cache=True)
def _take(values: Ints, places: Ints) -> Ints:
    """`values[places]`, which Numba takes seconds to compile."""
    taken = np.empty(len(places), np.int32)
    for n, place in enumerate(places):
        taken[n] = values[place]
    return taken
