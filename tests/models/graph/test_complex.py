import numpy as np

from newcomer.models.graph.features import complex_vectors
from newcomer.models.graph.schema import Links


def test_nodes_with_the_same_neighbours_get_the_nearest_vectors():
    films, makers = np.meshgrid(np.arange(40), np.arange(40, 60))
    same = films % 4 == makers % 4
    links = Links.of(films[same], 0, makers[same])
    links = Links.joined([links, links.inverse()])
    vectors = complex_vectors(links, 60, 16, np.random.default_rng(0))[40:]
    distances = np.linalg.norm(vectors - vectors[:, np.newaxis], axis=2)
    assert (np.argsort(distances)[:, :5] % 4 == np.arange(20)[:, np.newaxis] % 4).all()
