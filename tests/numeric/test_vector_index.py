import numpy as np
import pytest

from newcomer.numeric.vector_index import VectorIndex


@pytest.mark.parametrize("share", [1, 0.1])
def test_most_of_the_greatest_products_are_found(share):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(20_000, 8)) * rng.lognormal(0, 0.5, (20_000, 1))).astype("f4")
    index, allowed = VectorIndex.of(vectors), rng.random(len(vectors)) < share
    recalls = []
    for query in vectors[:20]:
        found = index.nearest(query, 20, None if share == 1 else allowed)
        assert allowed[found].all()
        recalls.append(np.isin(np.argsort(-(vectors @ query) * allowed)[:20], found).mean())
    assert np.mean(recalls) > 0.9


def test_a_single_row_is_found():
    assert set(VectorIndex.of(np.ones((1, 3), "f4")).nearest(np.ones(3, "f4"), 5)) == {0}
