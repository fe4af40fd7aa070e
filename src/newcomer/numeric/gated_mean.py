"""The gated mean over a graph's edges, and its gradient, with nothing stored for an edge.

    mean[h] = Σ share(e) · gate(e) · vectors[t]    over the edges e from h to t

An edge's gate comes from a row `a` of one table and a row `b` of another. It is the vector
σ(a + b), or with `inner` the number σ(a·b). Because σ(a + b) = 1 / (1 + e⁻ᵃ·e⁻ᵇ), the first takes
the tables as `exponentials`, and an edge costs one division.

The backward pass computes each gate again. Threads share out the heads, and each sums the tails'
gradients apart, so no two write to one row.
"""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.threads import over_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# e⁴⁰·e⁴⁰ still fits in a float32.
LARGEST_LOGIT = 40.0
# How many edges ahead to fetch the tails' rows.
_AHEAD, _CACHE_LINE = 6, 64
_ONE = np.float32(1)
# For so few vectors, calling BLAS costs more than it saves.
_FEW = 100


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
    powers = np.empty(logits.shape, logits.dtype)
    _negate_and_limit(logits, powers)
    return np.exp(powers, out=powers)


def forward(edges: Edges, vectors: Floats, a: Floats, b: Floats, inner: bool) -> Floats:
    means = np.zeros((len(edges.starts) - 1, vectors.shape[1]), vectors.dtype)
    over_rows(partial(_forward, edges, vectors, a, b, inner, means), edges.starts)
    return means


def backward(
    edges: Edges, vectors: Floats, a: Floats, b: Floats, inner: bool, d_means: Floats
) -> tuple[Floats, Floats, Floats]:
    """The gradients of the vectors and of both tables' logits."""
    d_a = np.zeros(a.shape, a.dtype)

    def of_tails(first: int, last: int) -> tuple[Floats, Floats]:
        d_vectors, d_b = np.zeros(vectors.shape, vectors.dtype), np.zeros(b.shape, b.dtype)
        _backward(edges, vectors, a, b, inner, d_means, d_vectors, d_a, d_b, first, last)
        return d_vectors, d_b

    (d_vectors, d_b), *others = over_rows(of_tails, edges.starts, fewest=len(b))
    for more_vectors, more_b in others:
        d_vectors += more_vectors
        d_b += more_b
    return d_vectors, d_a, d_b


@njit(cache=True, nogil=True, fastmath=True)
def _add_products(rows: Floats, starts: Ints, matrices: Floats, products: Floats) -> None:
    for r in range(len(starts) - 1):
        for row in range(starts[r], starts[r + 1]):
            for i in range(matrices.shape[1]):
                value = rows[row, i]
                for j in range(matrices.shape[2]):
                    products[row, j] += value * matrices[r, i, j]


@njit(cache=True, nogil=True)
def _negate_and_limit(logits: Floats, out: Floats) -> None:
    limit = np.float32(LARGEST_LOGIT)
    for row in range(len(logits)):
        for k in range(logits.shape[1]):
            out[row, k] = min(max(-logits[row, k], -limit), limit)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
        _prefetch_row(vectors, tails[soon])
        _prefetch_row(b, b_rows[soon])
        h, t, share, i, j = heads[edge], tails[edge], shares[edge], a_rows[edge], b_rows[edge]
        if inner:
            share *= _inner_gate(a, i, b, j)
            for k in range(vectors.shape[1]):
                means[h, k] += share * vectors[t, k]
        else:
            for k in range(vectors.shape[1]):
                means[h, k] += share * vectors[t, k] / (_ONE + a[i, k] * b[j, k])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
        _prefetch_row(vectors, tails[soon])
        _prefetch_row(d_vectors, tails[soon])
        _prefetch_row(b, b_rows[soon])
        _prefetch_row(d_b, b_rows[soon])
        h, t, share, i, j = heads[edge], tails[edge], shares[edge], a_rows[edge], b_rows[edge]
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _inner_gate(a: Floats, i: int, b: Floats, j: int) -> np.float32:
    product = np.float32(0)
    for k in range(a.shape[1]):
        product += a[i, k] * b[j, k]
    return np.float32(1 / (1 + math.exp(min(-float(product), LARGEST_LOGIT))))


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To be read, kept in every cache, and data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *map(number, (0, 3, 1))])

    return types.void(types.intp), emit


@njit(cache=True, nogil=True, inline="always")
def _prefetch_row(table: Floats, row: int) -> None:
    """Asking the processor for a row before it is needed hides the wait for memory."""
    start = int(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, table.strides[0], _CACHE_LINE):
        _prefetch(start + offset)  # type: ignore[call-arg]
