"""A lower bound on ε from one run: a coin says whether each planted user takes part, and the
server guesses the coins (Steinke, Nasr and Jagielski 2023).
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from newcomer.core.arrays import Floats, Mask
from newcomer.core.catalog import Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.federated.audit.transcript import Transcript

CONFIDENCE = 0.999


def with_planted_users(
    dataset: Dataset, count: int, rng: np.random.Generator
) -> tuple[Dataset, Mask]:
    """Each likes one new item that nobody else has, and they come last. Also gives the coins."""
    catalog, rows = dataset.catalog, np.arange(count)
    # Random names cannot be those of real users or items.
    names = [f"planted {rng.bytes(8).hex()}" for _ in rows]
    grown = replace(
        catalog,
        items=catalog.items.extended(names),
        attributes=catalog.attributes.grown(len(catalog) + count),
        hidden=np.append(catalog.hidden, np.zeros(count, bool)),
        pictures=None,
        vectors={
            name: np.pad(each, ((0, count), (0, 0))) for name, each in catalog.vectors.items()
        },
    )
    ratings = np.full(count, dataset.scale.high) if dataset.scale else None
    people, items = len(dataset.users) + rows, len(catalog) + rows
    likes = Profiles.from_events(Table(len(dataset.users) + count), people, items, ratings=ratings)
    users, profiles = dataset.users.extended(names), dataset.profiles.followed_by(likes)
    return replace(dataset, catalog=grown, users=users, profiles=profiles), rng.random(count) < 0.5


def scores(transcript: Transcript, planted: Dataset) -> Floats:
    """How far each planted item's rows of the sums point the way that its user would push them."""
    count, items = len(planted.users), len(planted.catalog)
    along, energy = np.zeros(count), np.zeros(count)
    for request, *_, total in transcript.rounds():
        if not (tables := [name for name, table in total.items() if len(table) == items]):
            continue
        pushes = transcript.plain_answer(request, planted)
        for name in pushes.keys() & tables:
            seen, own = (
                each[name][-count:].reshape(count, -1).astype("f8") for each in (total, pushes)
            )
            # What all the rows share says nothing, and a noisier table says less.
            seen = seen - seen.mean(axis=0)
            variance = seen.var() + 1e-12 if seen.size else 1
            along += np.vecdot(seen, own) / variance
            energy += np.vecdot(own, own) / variance
    return along / (energy + 1e-12)


def least_epsilon(scores: Floats, is_member: Mask, delta: float, rng: np.random.Generator) -> float:
    """The higher half are guessed to be members.

    With Gaussian noise of deviation σ, a guess is right with chance Φ(1 / 2σ) at most. So the least
    chance that fits the guesses (Clopper and Pearson) gives the most noise, and that gives an ε
    (Nasr et al. 2023). The guesses count as independent, as each has its own coin and noise.
    """
    from dp_accounting import get_epsilon_gaussian

    guesses = np.argsort(np.lexsort((rng.random(len(scores)), scores))) >= len(scores) // 2
    trial = stats.binomtest(int(np.sum(guesses == is_member)), len(scores), alternative="greater")
    chance = trial.proportion_ci(CONFIDENCE).low
    if chance <= 0.5:
        return 0.0
    return float(get_epsilon_gaussian(1 / (2 * stats.norm.ppf(chance)), delta))
