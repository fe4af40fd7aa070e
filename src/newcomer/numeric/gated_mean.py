"""The gated mean over a graph's edges, and its gradient, with nothing stored for an edge.

    mean[h] = Σ share(e) · gate(e) · vectors[t]    over the edges e from h to t

An edge's gate comes from a row `a` of one table and a row `b` of another. It is the vector
σ(a + b), or with `inner` the number σ(a·b). Because σ(a + b) = 1 / (1 + e⁻ᵃ·e⁻ᵇ), the first takes
the tables as `exponentials`, and an edge costs one division.

Scoring makes both tables whole, and threads share out the heads. Training takes one relation at a
time, whose tables fit in the cache, and its backward pass computes each gate again.
"""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.core.cpus import thread_count
from newcomer.numeric.dense import (
    LARGEST_LOGIT,
    LAYER_ROWS,
    Differentiable,
    add_to_rows,
    aligned,
    aligned_zeros,
    exp,
    totals,
)
from newcomer.numeric.edge_layout import by_relation
from newcomer.numeric.jit import njit_uncounted, prefetch_rows
from newcomer.numeric.threads import over_parts, over_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# How many edges ahead to fetch the tails' rows.
_AHEAD = 6
_ONE = np.float32(1)
# For so few vectors, calling BLAS costs more than it saves.
_FEW = 100
# A thread has sums of its own for all nodes, which must be worth adding up.
_FEWEST_EDGES = 10_000


class Edges(NamedTuple):
    """Head `h` has the edges `starts[h]:starts[h + 1]`.

    `a_rows` and `b_rows` are each edge's rows of the gate's tables. Edges that share a row of the
    first have one head.
    """

    starts: Ints
    heads: Ints
    tails: Ints
    shares: Floats
    a_rows: Ints
    b_rows: Ints

    def matrix(self, tail_count: int) -> "csr_array":
        """Heads × tails, holding the shares: the mean with every gate open."""
        from scipy.sparse import csr_array

        return csr_array((self.shares, self.tails, self.starts), (len(self.starts) - 1, tail_count))


def ragged_product(rows: Floats, starts: Ints, matrices: Floats) -> Floats:
    """Ragged rows of vectors, each times a matrix of its own: how the gate's tables are made."""
    products = np.zeros((len(rows), matrices.shape[2]), rows.dtype)
    if len(rows) <= _FEW:
        _add_products(rows, starts, matrices, products)
        return products
    for r in np.flatnonzero(np.diff(starts)):
        part = slice(starts[r], starts[r + 1])
        np.matmul(rows[part], matrices[r], out=products[part])
    return products


def exponentials(logits: Floats) -> Floats:
    """e⁻ˣ, in the place of the contiguous `logits`."""
    _exponentiate(logits.ravel())
    return logits


def forward(edges: Edges, vectors: Floats, a: Floats, b: Floats, inner: bool) -> Floats:
    means = np.zeros((len(edges.starts) - 1, vectors.shape[1]), vectors.dtype)
    over_rows(partial(_forward, edges, vectors, a, b, inner, means), edges.starts)
    return means


def with_gradient(
    edges: Edges,
    head_pairs: tuple[Ints, Ints],
    tail_pairs: tuple[Ints, Ints],
    inner: bool,
    vectors: Floats,
    a_weights: Floats,
    b_weights: Floats,
) -> Differentiable:
    """The means, where a table's row for the pair (r, n) is `vectors[n] @ weights[r]`.

    If there is one matrix, all relations share it.
    """
    head_count, (width, kind) = len(edges.starts) - 1, (vectors.shape[1], vectors.dtype)
    edges = Edges(*by_relation(edges, head_pairs[0], tail_pairs[0]))
    starts, groups = edges.starts.tolist(), _even_groups(np.diff(edges.starts))
    sides = (head_pairs, a_weights), (tail_pairs, b_weights)
    tables: dict[int, list[Floats]] = {}

    def nodes_of(pairs: tuple[Ints, Ints], r: int) -> Ints:
        return pairs[1][pairs[0][r] : pairs[0][r + 1]]

    def forward(relations: list[int]) -> list[Floats]:
        means = aligned_zeros(head_count, width, kind)
        for r in relations:
            a, b = tables[r] = [
                _table(vectors, nodes_of(pairs, r), w[r % len(w)], inner) for pairs, w in sides
            ]
            _forward(edges, vectors, a, b, inner, means, starts[r], starts[r + 1])
        return [means]

    def backward(d_means: Floats, relations: list[int]) -> list[Floats]:
        d_vectors = aligned_zeros(len(vectors), width, kind)
        d_weights = [np.zeros_like(w) for _, w in sides]
        # One relation after another uses this room, so that it stays in the cache.
        most = (max((len(tables[r][side]) for r in relations), default=0) for side in (0, 1))
        d_a, d_b = d_tables = [aligned_zeros(rows, width, kind) for rows in most]
        for r in relations:
            a, b = tables[r]
            _backward(edges, vectors, a, b, inner, d_means, d_vectors, d_a, d_b, *starts[r : r + 2])
            for (pairs, w), d_table, d_w in zip(sides, d_tables, d_weights, strict=True):
                own = r % len(w)
                _pull_back(vectors, nodes_of(pairs, r), w[own], d_table, d_vectors, d_w[own])
        return [d_vectors, *d_weights]

    (means,) = totals(over_parts(forward, groups))
    return means, lambda d_means: totals(over_parts(partial(backward, d_means), groups))


def _table(vectors: Floats, nodes: Ints, weights: Floats, inner: bool) -> Floats:
    table = aligned(len(nodes), weights.shape[1], vectors.dtype)
    for first in range(0, len(nodes), LAYER_ROWS):
        run = slice(first, first + LAYER_ROWS)
        np.matmul(vectors.take(nodes[run], 0), weights, out=table[run])
        if not inner:
            exponentials(table[run])
    return table


def _pull_back(
    vectors: Floats,
    nodes: Ints,
    weights: Floats,
    d_logits: Floats,
    d_vectors: Floats,
    d_weights: Floats,
) -> None:
    """Adds what `d_logits` means for the vectors and the weights, and leaves it at zero."""
    for first in range(0, len(nodes), LAYER_ROWS):
        some = nodes[first : first + LAYER_ROWS]
        d_rows = d_logits[first : first + len(some)]
        d_weights += vectors.take(some, 0).T @ d_rows
        add_to_rows(d_vectors, some, _ONE, d_rows @ weights.T)
        d_rows.fill(0)


def _even_groups(edge_counts: Ints) -> list[list[int]]:
    """The relations in use, in a group for each thread. The largest are placed first."""
    worthwhile = math.ceil(edge_counts.sum() / edge_counts.max(initial=_FEWEST_EDGES))
    loads = np.zeros(np.clip(worthwhile, 1, thread_count()))
    groups: list[list[int]] = [[] for _ in loads]
    for r in np.argsort(-edge_counts, kind="stable")[: np.count_nonzero(edge_counts)].tolist():
        groups[loads.argmin()].append(r)
        loads[loads.argmin()] += edge_counts[r]
    return groups


@njit(cache=True, nogil=True, fastmath=True)
def _add_products(rows: Floats, starts: Ints, matrices: Floats, products: Floats) -> None:
    for r in range(len(starts) - 1):
        for row in range(starts[r], starts[r + 1]):
            for i in range(matrices.shape[1]):
                value = rows[row, i]
                for j in range(matrices.shape[2]):
                    products[row, j] += value * matrices[r, i, j]


@njit(cache=True, nogil=True, fastmath=True)
def _exponentiate(logits: Floats) -> None:
    for n in range(len(logits)):
        logits[n] = exp(-logits[n])


@njit_uncounted(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward(
    edges: Edges,
    vectors: Floats,
    a: Floats,
    b: Floats,
    inner: bool,
    means: Floats,
    first: int,
    last: int,
) -> None:
    _, heads, tails, shares, a_rows, b_rows = edges
    for edge in range(first, last):
        soon = min(edge + _AHEAD, last - 1)
        tail, row = tails[soon], b_rows[soon]
        prefetch_rows(vectors, tail, tail + 1)
        prefetch_rows(b, row, row + 1)
        h, t, share = np.uint32(heads[edge]), np.uint32(tails[edge]), shares[edge]
        i, j = np.uint32(a_rows[edge]), np.uint32(b_rows[edge])
        if inner:
            share *= _inner_gate(a, i, b, j)
            for k in range(vectors.shape[1]):
                means[h, k] += share * vectors[t, k]
        else:
            for k in range(vectors.shape[1]):
                means[h, k] += share * vectors[t, k] / (_ONE + a[i, k] * b[j, k])


@njit_uncounted(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backward(
    edges: Edges,
    vectors: Floats,
    a: Floats,
    b: Floats,
    inner: bool,
    d_means: Floats,
    d_vectors: Floats,
    d_a: Floats,
    d_b: Floats,
    first: int,
    last: int,
) -> None:
    _, heads, tails, shares, a_rows, b_rows = edges
    for edge in range(first, last):
        soon = min(edge + _AHEAD, last - 1)
        tail, row = tails[soon], b_rows[soon]
        prefetch_rows(vectors, tail, tail + 1)
        prefetch_rows(d_vectors, tail, tail + 1)
        prefetch_rows(b, row, row + 1)
        prefetch_rows(d_b, row, row + 1)
        h, t, share = np.uint32(heads[edge]), np.uint32(tails[edge]), shares[edge]
        i, j = np.uint32(a_rows[edge]), np.uint32(b_rows[edge])
        if inner:
            gate, d_logit = _inner_gate(a, i, b, j), np.float32(0)
            for k in range(vectors.shape[1]):
                passed = share * gate * d_means[h, k]
                d_vectors[t, k] += passed
                d_logit += passed * vectors[t, k] * (_ONE - gate)
            for k in range(a.shape[1]):
                d_a[i, k] += d_logit * b[j, k]
                d_b[j, k] += d_logit * a[i, k]
        else:
            for k in range(vectors.shape[1]):
                gate = _ONE / (_ONE + a[i, k] * b[j, k])
                passed = share * gate * d_means[h, k]
                d_logit = passed * vectors[t, k] * (_ONE - gate)
                d_vectors[t, k] += passed
                d_a[i, k] += d_logit
                d_b[j, k] += d_logit


@njit_uncounted(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _inner_gate(a: Floats, i: np.uint32, b: Floats, j: np.uint32) -> np.float32:
    product = np.float32(0)
    for k in range(a.shape[1]):
        product += a[i, k] * b[j, k]
    return np.float32(1 / (1 + math.exp(min(-float(product), LARGEST_LOGIT))))
