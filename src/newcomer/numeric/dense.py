"""A network's dense steps, each with its gradient, for training on the processor.

Each gives its result and a pullback: a function from the result's gradient to the inputs'. Threads
share out runs of rows, and finish with a run while it is in the cache. The runs do not depend on
the number of threads, so neither does the result.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import DTypeLike, NDArray

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.threads import over_parts

Differentiable: TypeAlias = tuple[Floats, Callable[[Floats], Sequence[Floats | None]]]

# e⁴⁰·e⁴⁰ still fits in a float32.
LARGEST_LOGIT = 40.0
LAYER_ROWS, _SOFTMAX_ROWS = 512, 256
_CACHE_LINE = 64
_SERIES = tuple(np.float32(1 / n) for n in (5040, 720, 120, 24, 6, 2, 1, 1))


class Cells(NamedTuple):
    """Row `r` has the columns `columns[starts[r]:starts[r + 1]]`."""

    starts: Ints
    columns: Ints


def leaky_layer(leak: float, constant: bool, bias: Floats, *factors: Floats) -> Differentiable:
    """LeakyReLU(x₁W₁ + x₂W₂ + … + bias) of the factors x₁, W₁, x₂, W₂ and so on.

    If the x are `constant`, they get no gradient.
    """
    terms = list(zip(factors[::2], factors[1::2], strict=True))
    result = aligned(len(factors[0]), len(bias), bias.dtype)
    runs = _runs(len(result), LAYER_ROWS)

    def forward(rows: slice) -> None:
        (x, w), *others = terms
        sums = np.matmul(x[rows], w, out=result[rows])
        for x, w in others:
            sums += x[rows] @ w
        _activate(sums, bias, np.float32(leak))

    def pullback(d_result: Floats) -> list[Floats | None]:
        d_inputs = [None if constant else _aligned_like(x) for x, _ in terms]

        def backward(rows: slice) -> list[Floats]:
            d_sums, d_bias = np.empty_like(result[rows]), np.zeros_like(bias)
            _deactivate(result[rows], d_result[rows], np.float32(leak), d_sums, d_bias)
            for (_, w), d_x in zip(terms, d_inputs, strict=True):
                if d_x is not None:
                    np.matmul(d_sums, w.T, out=d_x[rows])
            return [d_bias, *(x[rows].T @ d_sums for x, _ in terms)]

        d_bias, *d_weights = totals(over_parts(backward, runs))
        return [d_bias, *(each for pair in zip(d_inputs, d_weights, strict=True) for each in pair)]

    over_parts(forward, runs)
    return result, pullback


def softmax_loss(
    barred: Cells, wanted: Cells, weights: Floats, bias: Floats, queries: Floats, keys: Floats
) -> Differentiable:
    """−Σ weights[r] · ln softmax(queries[r]·keys + bias)[c] over the `wanted` cells (r, c).

    The `barred` cells take no part. The gradient is found at once, so no logits are kept.
    """
    d_queries = np.empty_like(queries)

    def both_ways(rows: slice) -> list[Floats]:
        logits = queries[rows] @ keys.T
        loss = _cross_entropy(logits, rows.start, barred, wanted, weights, bias)
        np.matmul(logits, keys, out=d_queries[rows])
        return [np.array(loss, queries.dtype), logits.T @ queries[rows]]

    loss, d_keys = totals(over_parts(both_ways, _runs(len(queries), _SOFTMAX_ROWS)))
    return loss, lambda d_loss: (d_loss * d_queries, d_loss * d_keys)


def plus_rows(scale: float, rows: Ints, values: Floats, table: Floats) -> Differentiable:
    """`values + scale * table[rows]`"""

    def pullback(d_result: Floats) -> tuple[Floats, Floats]:
        d_table = np.zeros(table.shape, table.dtype)
        add_to_rows(d_table, rows, np.float32(scale), d_result)
        return d_result, d_table

    result = _aligned_like(values)
    _plus_rows(values, np.float32(scale), table, rows, result)
    return result, pullback


def dropout(draws: NDArray[np.uint8], least: int, values: Floats) -> Differentiable:
    """Keeps the values whose random byte is at `least` so high, and scales them to make up."""

    def thinned(values: Floats) -> Floats:
        result = _aligned_like(values)
        _thin(values.ravel(), draws.ravel(), np.uint8(least), result.ravel())
        return result

    return thinned(values), lambda d_result: [thinned(d_result)]


def squares(weights: Floats, table: Floats) -> Differentiable:
    """The sum of each row's squares, times its weight."""
    total = np.array(weights @ np.einsum("ij,ij->i", table, table))
    return total, lambda d_total: [(2 * d_total * weights)[:, np.newaxis] * table]


def totals(parts: Sequence[Sequence[Floats]]) -> Sequence[Floats]:
    """Adds the arrays of the later parts to those of the first."""
    for part in parts[1:]:
        for total, more in zip(parts[0], part, strict=True):
            total += more
    return parts[0]


def aligned(rows: int, width: int, kind: DTypeLike) -> Floats:
    """As `np.empty`, whose rows would each take one more cache line."""
    size = rows * width * np.dtype(kind).itemsize
    room = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray((rows, width), kind, room.data, -room.ctypes.data % _CACHE_LINE)


def aligned_zeros(rows: int, width: int, kind: DTypeLike) -> Floats:
    table = aligned(rows, width, kind)
    table.fill(0)
    return table


def _aligned_like(table: Floats) -> Floats:
    return aligned(len(table), table.shape[1], table.dtype)


def _runs(rows: int, length: int) -> list[slice]:
    return [slice(first, first + length) for first in range(0, max(rows, 1), length)]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def exp(x: np.float32) -> np.float32:
    """eˣ to five digits, for x limited to ±`LARGEST_LOGIT`. Unlike `math.exp`, it vectorises.

    It is the series of x / 64, squared six times.
    """
    limit = np.float32(LARGEST_LOGIT)
    small, power = min(max(x, -limit), limit) * np.float32(1 / 64), np.float32(0)
    for coefficient in _SERIES:
        power = power * small + coefficient
    for _ in range(6):
        power *= power
    return power


@njit(cache=True, nogil=True, fastmath=True)
def add_to_rows(table: Floats, rows: Ints, scale: np.float32, values: Floats) -> None:
    """`np.add.at(table, rows, scale * values)`"""
    for n, row in enumerate(rows):
        for k in range(table.shape[1]):
            table[np.uint64(row), k] += scale * values[n, k]


@njit(cache=True, nogil=True, fastmath=True)
def _plus_rows(values: Floats, scale: np.float32, table: Floats, rows: Ints, out: Floats) -> None:
    for n, row in enumerate(rows):
        for k in range(table.shape[1]):
            out[n, k] = values[n, k] + scale * table[row, k]


@njit(cache=True, nogil=True, fastmath=True)
def _activate(sums: Floats, bias: Floats, leak: np.float32) -> None:
    for row in range(len(sums)):
        for k in range(len(bias)):
            value = sums[row, k] + bias[k]
            sums[row, k] = max(value, leak * value)


@njit(cache=True, nogil=True, fastmath=True)
def _deactivate(
    result: Floats, d_result: Floats, leak: np.float32, d_sums: Floats, d_bias: Floats
) -> None:
    for row in range(len(result)):
        for k in range(len(d_bias)):
            passed = d_result[row, k] * (np.float32(1) if result[row, k] > 0 else leak)
            d_sums[row, k] = passed
            d_bias[k] += passed


@njit(cache=True, nogil=True, fastmath=True)
def _thin(values: Floats, draws: NDArray[np.uint8], least: np.uint8, out: Floats) -> None:
    scale = np.float32(256 / (256 - int(least)))
    for n in range(len(values)):
        out[n] = values[n] * (scale if draws[n] >= least else np.float32(0))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _cross_entropy(
    logits: Floats, first: int, barred: Cells, wanted: Cells, weights: Floats, bias: Floats
) -> float:
    """The loss of the rows from `first` on. Their `logits` become their gradient."""
    loss = 0.0
    for r in range(first, first + len(logits)):
        row, targets = logits[r - first], wanted.columns[wanted.starts[r] : wanted.starts[r + 1]]
        for column in barred.columns[barred.starts[r] : barred.starts[r + 1]]:
            row[column] = -1e30
        highest, total = np.float32(-1e30), np.float32(0)
        for k in range(len(row)):
            row[k] += bias[k]
            highest = max(highest, row[k])
        for column in targets:
            loss += weights[r] * (highest - row[column])
        for k in range(len(row)):
            row[k] = exp(row[k] - highest)
            total += row[k]
        weight = np.float32(weights[r] * len(targets))
        loss += weight * np.log(total)
        for k in range(len(row)):
            row[k] *= weight / total
        for column in targets:
            row[column] -= weights[r]
    return loss
