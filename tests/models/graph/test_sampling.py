from collections import Counter

import numpy as np
import pytest

from newcomer.models.graph.sampling import NeighbourSampler
from newcomer.models.graph.schema import Links

# Node 0 has 23 neighbours by one relation and 2 by another. Node 1 leads on to 30, and that to 31.
LINKS = Links.joined(
    [
        Links.of(np.array(0), 0, np.arange(1, 24)),
        Links.of(np.array(0), 2, np.array([24, 25])),
        Links.of(np.array([1, 30]), 0, np.array([30, 31])),
    ]
)
NO_LINKS = Links.joined([])


def sampler(by_relation):
    return NeighbourSampler(LINKS, 32, np.random.default_rng(0), by_relation=by_relation)


def test_every_neighbour_is_equally_likely_and_drawn_once():
    drawing = sampler(by_relation=False)
    draws = [drawing.neighbours(np.array([0]), 10).tails for _ in range(2000)]
    assert {len(set(draw)) for draw in draws} == {10}
    assert np.bincount(np.concatenate(draws))[1:] / 2000 == pytest.approx([10 / 25] * 25, abs=0.04)


def test_each_relation_gets_its_own_sample():
    drawn = sampler(by_relation=True).neighbours(np.array([0, 31]), 5)
    assert Counter(drawn.relations.tolist()) == {0: 5, 2: 2}


def test_blocks_reach_one_edge_further_for_each_layer():
    blocks = sampler(False).blocks(
        np.array([1]), (4, 4), 5, lambda links: links.tails >= 0, NO_LINKS
    )
    assert [block.nodes.tolist() for block in blocks] == [[1, 30, 31], [1, 30]]


def test_a_link_that_is_not_kept_leads_nowhere():
    blocks = sampler(False).blocks(
        np.array([1]), (4, 4), 5, lambda links: links.tails != 30, NO_LINKS
    )
    assert [block.nodes.tolist() for block in blocks] == [[1], [1]]
