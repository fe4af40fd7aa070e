import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from newcomer.core.catalog import MISSING
from newcomer.numeric.topk import top_k

tied_scores = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=9),
    elements=st.sampled_from([-np.inf, -1, 0, 0.5, 2]),
)


@given(tied_scores, st.integers(0, 12))
def test_top_k_is_the_start_of_a_stable_sort(scores, k):
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(scores, order, axis=1)
    columns, found = top_k(scores, k)
    assert np.array_equal(found, best)
    assert np.array_equal(columns, np.where(best == -np.inf, MISSING, order))
