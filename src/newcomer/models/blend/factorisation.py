"""ALS (Hu, Koren and Volinsky 2008) over shards of people, by conjugate gradients (Takács 2011).

It minimises Σ c_ui (p_ui − x_u·y_i)² + λ(‖x‖² + ‖y‖²), where a like of weight w has p = 1 and
c = (1 + α)w, and every other pair has p = 0 and c = 1. A person's x needs only their own likes. An
item's normal equations are a sum over people, and so is their product with any vector, which is
all that conjugate gradients need.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.core.progress import progress
from newcomer.core.shards import Shards
from newcomer.models.als import Als
from newcomer.models.blend.likes import ItemTotals, Likes
from newcomer.numeric.ridge import whitened

_ITERATIONS = 4
# Each side is preconditioned by the other's Gram matrix, so two steps are enough for a person,
# and one for an item.
_PERSON_STEPS = 2
_TINY = 1e-20


class _Normal(NamedTuple):
    """XᵀX, and for each item Σ (c − (c − 1) x·y) x over its fans."""

    gram: Floats
    right: Floats


def item_vectors(likes: Shards[Likes], totals: ItemTotals, width: int, seed: int) -> Floats:
    """Whitened by YᵀY + λI. An item with no likes has zeros."""
    liked, rng = totals.fans > 0, np.random.default_rng(seed)
    density = totals.fans.sum() / (liked.sum() * totals.people[0])
    signs = rng.choice(np.array([-1, 1], "f4"), (len(liked), width))
    probed = likes.total(partial(_gram_times, signs))
    alpha, penalty = Als().strengths_for(density, probed[liked])
    # This starts near the likes' main axes, at about the size that λ leaves them.
    vectors = whitened(probed, _gram(probed)) * np.float32(np.sqrt(penalty))
    penalties, confidence = penalty * np.eye(width), np.float32(1 + alpha)
    with progress("Fitting als", _ITERATIONS) as bar:
        for _ in range(_ITERATIONS):
            basis = whitened(np.eye(width, dtype=np.float32), vectors.T @ vectors + penalties)
            people = likes.map(partial(_person_vectors, vectors @ basis, basis, confidence))
            vectors = _item_step(likes.beside(people), vectors, penalties, confidence)
            people.discard()
            bar.update()
    return whitened(vectors, vectors.T @ vectors + penalties)


def _item_step(
    shards: Shards[tuple[Likes, Floats]], vectors: Floats, penalties: Floats, confidence: np.float32
) -> Floats:
    normal = shards.total(partial(_normal, vectors, confidence))
    gram = (normal.gram + penalties).astype(np.float32)
    residual = normal.right - vectors @ gram
    direction = residual @ np.linalg.inv(gram)
    pushed = direction @ gram - shards.total(partial(_pull, direction, confidence))
    lengths = np.vecdot(residual, direction) / (np.vecdot(direction, pushed) + _TINY)
    return _balanced(vectors + lengths[:, np.newaxis] * direction, normal.gram)


def _balanced(vectors: Floats, people_gram: Floats) -> Floats:
    """Y for the same XYᵀ with XᵀX = YᵀY, whose penalty is least. ALS alone gets there slowly."""
    white = whitened(np.eye(len(people_gram)), gram := _gram(vectors))
    root = gram @ white
    spectrum, axes = np.linalg.eigh(root.T @ people_gram @ root)
    balanced: Floats = vectors @ (white @ axes * spectrum.clip(0) ** 0.25).astype(np.float32)
    return balanced


def _gram(vectors: Floats) -> Floats:
    """It can be inverted even where there are fewer items than factors."""
    gram: Floats = (vectors.T @ vectors).astype(np.float64)
    gram[np.diag_indices_from(gram)] += 1e-6 * gram.trace()
    return gram


def _gram_times(vectors: Floats, likes: Likes) -> Floats:
    product: Floats = likes.fans @ (likes.fans.T @ vectors)
    return product


def _person_vectors(white: Floats, basis: Floats, confidence: np.float32, likes: Likes) -> Floats:
    return _solve_people(likes.starts, likes.items, likes.weights, confidence, white) @ basis.T


def _normal(vectors: Floats, confidence: np.float32, shard: tuple[Likes, Floats]) -> _Normal:
    people = shard[1]
    return _Normal((people.T @ people).astype(np.float64), _pull(vectors, confidence, shard, 1))


def _pull(
    vectors: Floats, confidence: np.float32, shard: tuple[Likes, Floats], target: float = 0
) -> Floats:
    fans, people = shard[0].fans, shard[1]
    return _pull_items(
        fans.indptr, fans.indices, fans.data, confidence, np.float32(target), people, vectors
    )


@njit(cache=True, nogil=True, fastmath=True)
def _pull_items(
    starts: Ints,
    fans: Ints,
    weights: Floats,
    confidence: np.float32,
    target: np.float32,
    people: Floats,
    vectors: Floats,
) -> Floats:
    sums = np.zeros_like(vectors)
    for item in range(len(vectors)):
        own = slice(starts[item], starts[item + 1])
        _add_pulls(fans[own], weights[own], confidence, target, people, vectors[item], sums[item])
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def _solve_people(
    starts: Ints, items: Ints, weights: Floats, confidence: np.float32, white: Floats
) -> Floats:
    """(I + Σ (c − 1) yyᵀ) x = Σ c y, for whitened y."""
    people = np.zeros((len(starts) - 1, white.shape[1]), np.float32)
    residual, direction, pushed = white[0].copy(), white[0].copy(), white[0].copy()
    for person in range(len(people)):
        own, vector = slice(starts[person], starts[person + 1]), people[person]
        residual.fill(0)
        direction.fill(0)
        error = np.float32(1)
        _add_pulls(items[own], weights[own], confidence, np.float32(1), white, vector, residual)
        for _ in range(_PERSON_STEPS):
            before, error = error, _dot(residual, residual)
            for n in range(len(vector)):
                direction[n] = residual[n] + error / (before + np.float32(_TINY)) * direction[n]
                pushed[n] = -direction[n]
            _add_pulls(
                items[own], weights[own], confidence, np.float32(0), white, direction, pushed
            )
            length = error / (np.float32(_TINY) - _dot(direction, pushed))
            for n in range(len(vector)):
                vector[n] += length * direction[n]
                residual[n] += length * pushed[n]
    return people


@njit(cache=True, nogil=True, fastmath=True)
def _add_pulls(
    rows: Ints,
    weights: Floats,
    confidence: np.float32,
    target: np.float32,
    table: Floats,
    vector: Floats,
    sums: Floats,
) -> None:
    """Adds Σ (c·target − (c − 1) v·vector) v over the table's rows v, four at a time."""
    one, last = np.float32(1), len(rows) - 1
    for first in range(0, len(rows), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        i, j, k, m = (
            np.uint32(rows[first]),
            np.uint32(rows[second]),
            np.uint32(rows[third]),
            np.uint32(rows[fourth]),
        )
        a = b = c = d = np.float32(0)
        for n in range(np.uint64(len(vector))):
            a += table[i, n] * vector[n]
            b += table[j, n] * vector[n]
            c += table[k, n] * vector[n]
            d += table[m, n] * vector[n]
        a += confidence * weights[first] * (target - a)
        b = (b + confidence * weights[second] * (target - b)) * (one * (first + 1 <= last))
        c = (c + confidence * weights[third] * (target - c)) * (one * (first + 2 <= last))
        d = (d + confidence * weights[fourth] * (target - d)) * (one * (first + 3 <= last))
        for n in range(np.uint64(len(vector))):
            sums[n] += a * table[i, n] + b * table[j, n] + c * table[k, n] + d * table[m, n]


@njit(inline="always", fastmath=True)
def _dot(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for n in range(len(first)):
        total += first[n] * second[n]
    return total
