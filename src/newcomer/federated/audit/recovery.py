"""How well the server can tell which items a node's one user has."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import STRANGER
from newcomer.federated.audit.transcript import Transcript
from newcomer.storage.packing import Packer

# By name, ways to rank all items for one node.
Guesses = dict[str, Floats]


class Recovery(NamedTuple):
    """Means over nodes. For one with n items, `recovered` is their share among the n likeliest
    guesses. `auc` is the chance that one of them outranks another item.
    """

    attack: str
    auc: float
    recovered: float


def recoveries(
    transcript: Transcript, lone: Dataset, real_items: int, rng: np.random.Generator
) -> tuple[Recovery, Recovery, Recovery]:
    """From a first answer in the clear, from all that the server had, and from the model alone.

    The `lone` users were on the first nodes. Items past the `real_items` were planted.
    """
    config, scorer, count = (
        transcript.config,
        transcript.recording.recommender.scorer,
        len(lone.catalog),
    )
    rows = np.arange(len(lone.users))
    touched = config.public.feedback.events(lone.profiles).matrix(real_items).toarray() > 0
    (packer := Packer()).pack(scorer, "")
    of_model = {"a stranger's list": scorer.score(STRANGER, np.arange(count))[0]}
    for key, table in packer.arrays.items():
        _add(of_model, "the model", {key.partition(":")[2].lstrip(".") or key: table}, count)
    of_sums, of_uploads = Guesses(), [Guesses() for _ in rows]
    for each in transcript.rounds():
        _add(of_sums, f"the sum {each.request.task!r}", each.total, count)
        for node, own in enumerate(of_uploads, 1):
            _add(own, f"its upload {each.request.task!r}", each.upload_of(f"node-{node}"), count)
    first, in_the_clear = next(transcript.rounds()).request, [Guesses() for _ in rows]
    for row, own in enumerate(in_the_clear):
        _add(own, "its answer", transcript.plain_answer(first, lone.take_users(rows[[row]])), count)
    return (
        _best(in_the_clear, touched, rng),
        _best([of_model | of_sums | own for own in of_uploads], touched, rng),
        _best([of_model for _ in rows], touched, rng),
    )


def _add(guesses: Guesses, source: str, arrays: Mapping[str, Floats], count: int) -> None:
    """Evidence from the same source adds up over the rounds."""
    for name, table in arrays.items():
        if table.dtype.kind == "f" and table.size and table.shape[:1] == (count,):
            for what, guess in _signs_of_use(table.reshape(count, -1).astype("f8")):
                key = f"{what} of {name!r} in {source}"
                guesses[key] = guesses.get(key, 0) + guess


def _signs_of_use(table: Floats) -> Iterator[tuple[str, Floats]]:
    """A used item's row is long, and its count or bias has moved."""
    yield "row length", np.square(table).sum(axis=1)
    yield "rise", table[:, 0]
    yield "fall", -table[:, 0]


def _best(guesses: list[Guesses], touched: Mask, rng: np.random.Generator) -> Recovery:
    """Each node is measured with the attack that does best on the other nodes."""
    names = [name for name in guesses[0] if all(name in each for each in guesses)]
    pairs, items = list(zip(guesses, touched, strict=True)), touched.shape[1]
    found = np.array(
        [[success(each[name][:items], own, rng) for name in names] for each, own in pairs]
    )
    merit = found.sum(axis=2)
    chosen = (merit.sum(axis=0) - merit).argmax(axis=1)
    auc, recovered = found[np.arange(len(found)), chosen].mean(axis=0).tolist()
    return Recovery(names[np.bincount(chosen).argmax()], auc, recovered)


def success(guess: Floats, touched: Mask, rng: np.random.Generator) -> tuple[float, float]:
    """The AUC and the share recovered. Ties fall at random."""
    count = int(touched.sum())
    hits = touched[np.lexsort((rng.random(len(guess)), -guess))]
    beaten = np.cumsum(hits)[~hits]
    return float(beaten.mean()) / count, float(hits[:count].mean())
