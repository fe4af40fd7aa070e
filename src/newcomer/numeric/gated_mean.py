"""The gated mean over a graph's edges, and its gradient, with nothing stored for an edge.

    mean[h] = Σ share(e) · gate(e) · vectors[t]    over the edges e from h to t

An edge's gate comes from a row `a` of one table and a row `b` of another. It is the vector
σ(a + b), or with `inner` the number σ(a·b). Because σ(a + b) = 1 / (1 + e⁻ᵃ·e⁻ᵇ), the first takes
the tables as `exponentials`, and an edge costs one division.

The backward pass computes each gate again. It runs once by head and once by tail, so that no two
threads write to one row and the result does not depend on their number.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.grouping import group
from newcomer.numeric.threads import over_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# e⁴⁰·e⁴⁰ still fits in a float32.
LARGEST_LOGIT = 40.0
_ONE = np.float32(1)


class Edges(NamedTuple):
    """Head `h` has the edges `starts[h]:starts[h + 1]`.

    `a_rows` and `b_rows` are each edge's rows of the gate's tables. Edges that share a row of the
    first have one head, and those that share a row of the second have one tail.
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


def exponentials(logits: Floats) -> Floats:
    return np.exp(-logits.clip(-LARGEST_LOGIT, LARGEST_LOGIT))


def forward(edges: Edges, vectors: Floats, a: Floats, b: Floats, inner: bool) -> Floats:
    means = np.zeros((len(edges.starts) - 1, vectors.shape[1]), vectors.dtype)
    over_rows(_forward, *edges, vectors, a, b, inner, means)
    return means


def backward(
    edges: Edges, vectors: Floats, a: Floats, b: Floats, inner: bool, d_means: Floats
) -> tuple[Floats, Floats, Floats]:
    """The gradients of the vectors and of both tables' logits."""
    d_vectors, d_a, d_b = (np.zeros(each.shape, each.dtype) for each in (vectors, a, b))
    shared = (edges.heads, edges.tails, edges.shares, vectors, inner, d_means)
    by_head = edges.starts, np.arange(len(edges.heads), dtype=np.int32)
    by_tail = group(edges.tails, len(vectors))
    over_rows(_backward, *by_head, *shared, edges.a_rows, a, edges.b_rows, b, d_a, d_vectors[:0])
    over_rows(_backward, *by_tail, *shared, edges.b_rows, b, edges.a_rows, a, d_b, d_vectors)
    return d_vectors, d_a, d_b


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _inner_gate(a: Floats, i: int, b: Floats, j: int) -> float:
    product = np.float32(0)
    for k in range(a.shape[1]):
        product += a[i, k] * b[j, k]
    return 1 / (1 + math.exp(min(-float(product), LARGEST_LOGIT)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward(
    first: int,
    last: int,
    starts: Ints,
    heads: Ints,
    tails: Ints,
    shares: Floats,
    a_rows: Ints,
    b_rows: Ints,
    vectors: Floats,
    a: Floats,
    b: Floats,
    inner: bool,
    means: Floats,
) -> None:
    for edge in range(starts[first], starts[last]):
        h, t, share, i, j = heads[edge], tails[edge], shares[edge], a_rows[edge], b_rows[edge]
        if inner:
            share *= np.float32(_inner_gate(a, i, b, j))
            for k in range(vectors.shape[1]):
                means[h, k] += share * vectors[t, k]
        else:
            for k in range(vectors.shape[1]):
                means[h, k] += share * vectors[t, k] / (_ONE + a[i, k] * b[j, k])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backward(
    first: int,
    last: int,
    starts: Ints,
    order: Ints,
    heads: Ints,
    tails: Ints,
    shares: Floats,
    vectors: Floats,
    inner: bool,
    d_means: Floats,
    own_rows: Ints,
    own: Floats,
    other_rows: Ints,
    other: Floats,
    d_own: Floats,
    d_vectors: Floats,
) -> None:
    """The gradient of one table, `own`, and of the vectors too unless `d_vectors` is empty."""
    width = vectors.shape[1]
    passed = np.empty(width, vectors.dtype)
    for edge in order[starts[first] : starts[last]]:
        h, t, share, i, j = heads[edge], tails[edge], shares[edge], own_rows[edge], other_rows[edge]
        if inner:
            gate, d_logit = np.float32(_inner_gate(own, i, other, j)), np.float32(0)
            for k in range(width):
                passed[k] = share * gate * d_means[h, k]
                d_logit += passed[k] * vectors[t, k] * (_ONE - gate)
            for k in range(width):
                d_own[i, k] += d_logit * other[j, k]
        else:
            for k in range(width):
                gate = _ONE / (_ONE + own[i, k] * other[j, k])
                passed[k] = share * gate * d_means[h, k]
                d_own[i, k] += passed[k] * vectors[t, k] * (_ONE - gate)
        if len(d_vectors):
            for k in range(width):
                d_vectors[t, k] += passed[k]
