"""The rows of a table of terms that are most like some others, without comparing every pair."""

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Ints, rows_of, starts_of
from newcomer.core.progress import progress
from newcomer.models.blend.signals.signal import affordable, compact, strongest
from newcomer.numeric.row_sums import Weights, greatest_sums

_KEPT, _FEWEST_KEPT, _CELLS = 100, 20, 1e7
# A rough search meets about so many holders of each term, and looks closely at twice what it keeps.
_HOLDERS, _LOOKS = 400, 2
_TERMS_AT_ONCE = 30_000


def lookalikes(
    terms: sparse.csr_array, items: Ints, old: int, *, roughly: bool
) -> sparse.csr_array:
    """`items` × the first `old` rows: the squared cosines of each one's nearest, but for itself."""
    kept, searched = affordable(_KEPT, _FEWEST_KEPT, old, _CELLS), terms
    if roughly:
        searched = _localised(terms, old)
    holders, parts = searched[:old].T.tocsr(), [sparse.csr_array((0, old))]
    runs = (np.diff(terms.indptr)[items] + 1).cumsum() // _TERMS_AT_ONCE
    with progress("Finding lookalikes", len(items), "item") as bar:
        for block in np.split(items, np.flatnonzero(np.diff(runs)) + 1):
            wanted = kept * _LOOKS if roughly else kept + 1
            near = greatest_sums(Weights.of(searched[block]), holders, wanted)
            owners, cosines = block[near.sums], near.values
            if roughly:
                cosines = (terms[owners] * terms[near.rows]).sum(axis=1)
            squares = near._replace(values=cosines**2 * (near.rows != owners))
            parts.append(strongest(squares.matrix(old), kept))
            bar.update(len(block))
    return compact(sparse.vstack(parts))


def _localised(terms: sparse.csr_array, old: int) -> sparse.csr_array:
    """With each common term split into one for each stretch of the catalog.

    The stretches halve one another, so neighbours that share several common terms still meet.
    """
    holders = np.bincount(terms.indices[: terms.indptr[old]], minlength=terms.shape[1])
    splits = 2 ** np.log2(holders.clip(_HOLDERS) / _HOLDERS).round().astype(np.int64)
    firsts = starts_of(splits)
    stretches = rows_of(terms.indptr) % old * splits[terms.indices] // old
    columns = (firsts[terms.indices] + stretches).astype(np.int32)
    return sparse.csr_array((terms.data, columns, terms.indptr), (terms.shape[0], firsts[-1]))
