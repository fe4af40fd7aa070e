"""The blend's sources as plain arrays, which is all that compiled code can read."""

from typing import NamedTuple

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.models.live.log import Index
from newcomer.models.live.votes import Csr


class ContentArrays(NamedTuple):
    """Of a `ContentKnn`. `term_features` has the log of how many terms each item has, which
    tells its fame, and of how close its nearest are.
    """

    votes: Csr
    nearest: Csr
    term_features: Floats
    spread: float


class FittedArrays(NamedTuple):
    """Of `FittedSources`, with their `Factors` and `Segments`."""

    listed: Mask
    liked: Mask
    ease: Csr
    follows: Csr
    vectors: Floats
    directions: Floats
    predicted: Floats
    usual: Floats
    lift: Floats
    axes: Floats
    spread: float


class LiveArrays(NamedTuple):
    """Of an `EventLog` and its `Counts`.

    `scales` gives each count a root mean square of one. `is_whole` says that no event has left the
    log, and `liveness` rises from 0 to 1 with the events since the fit.
    """

    positions: Index
    by_kind: Floats
    times: Floats
    counts: Floats
    totals: Floats
    fading: Floats
    scales: Floats
    first: Floats
    ticks: float
    now: float
    is_whole: bool
    liveness: float


class Sources(NamedTuple):
    """`base_scores` is the part of each item's first-stage score that is the same for everyone.

    The items that are `always_voted` are looked at for anyone, and the others only with a vote.
    """

    fitted: FittedArrays
    attributes: ContentArrays
    graph: ContentArrays
    live: LiveArrays
    text: Floats
    listed_at: Floats
    base_scores: Floats
    always_voted: Ints
