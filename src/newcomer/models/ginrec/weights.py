"""Making a network's weights, and taking them out of PyTorch."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from newcomer.graph.aggregators import AGGREGATORS
from newcomer.graph.autoencoder import Autoencoder, Dense
from newcomer.graph.gates import MATRICES
from newcomer.models.ginrec.graph import Graph
from newcomer.models.ginrec.model import GInRec
from newcomer.models.ginrec.network import SHARED, Identities, Layer, Network
from newcomer.models.ginrec.recipes import RECIPES

_HIDDEN = 128
_OFFSET_SCALE, _START_LENGTH = 5.0, 3.0

Part = TypeVar("Part")


def initial(settings: GInRec, graph: Graph, rng: np.random.Generator) -> Network:
    recipe, width = RECIPES[settings.recipe], settings.width
    nodes, schema = graph.nodes, graph.nodes.schema

    def glorot(*shape: int, gain: float = 1) -> torch.Tensor:
        bound = gain * math.sqrt(6 / sum(shape[-2:]))
        return torch.as_tensor(rng.uniform(-bound, bound, shape).astype(np.float32))

    def dense(inputs: int, outputs: int, gain: float = 1, bias: float = 0) -> Dense:
        return Dense(glorot(inputs, outputs, gain=gain), torch.full((outputs,), float(bias)))

    def layer() -> Layer:
        relations = schema.relation_count if settings.relations else 1
        gate = [glorot(relations, width, width) for _ in range(MATRICES[settings.gate])]
        mixing = range(AGGREGATORS[settings.aggregator].matrices)
        aggregator = [glorot(width, width, gain=0.5) for _ in mixing]
        return Layer(settings.gate, tuple(gate), settings.aggregator, tuple(aggregator))

    # A blank person starts as the encoder's bias. Were that zero, no gate would have anything to
    # let through from an item's fans.
    encoder = dense(nodes.features.width, _HIDDEN), dense(_HIDDEN, width, 0.3, recipe.blank_people)
    decoder = dense(width, _HIDDEN), dense(_HIDDEN, nodes.features.width)
    joined_width = width * (settings.layers + recipe.joins_start)
    later_reach = schema.relation_count if recipe.deep_facts else schema.liking_relations
    network = Network(
        Autoencoder(encoder, decoder),
        tuple(layer() for _ in range(settings.layers)),
        _identities(graph, width, joined_width, settings.seed) if recipe.identities else None,
        recipe.joins_start,
        recipe.by_relation,
        (schema.relation_count, *[later_reach] * (settings.layers - 1)),
    )
    return _mapped(network, torch.Tensor.requires_grad_)


def _identities(graph: Graph, width: int, joined_width: int, seed: int) -> Identities:
    """Items start from the leading singular vectors of the likes, which saves many steps."""
    rows = graph.nodes.identities
    item_rows = rows[graph.nodes.schema.items]
    likes = graph.likes.matrix(len(item_rows))
    of_people, of_items = (likes.sum(axis=axis).clip(1) ** -0.5 for axis in (1, 0))
    balanced = (likes * of_people[:, np.newaxis] * of_items).tocsr()
    *_, axes = randomized_svd(balanced, width, random_state=seed)
    starts = np.zeros((rows.max() + 1, width), np.float32)
    starts[item_rows, : len(axes)] = _START_LENGTH / _OFFSET_SCALE * normalize(axes.T)
    starts[SHARED] = 0
    ends = torch.zeros(item_rows.max() + 1, joined_width)
    return Identities(_OFFSET_SCALE, torch.as_tensor(starts), ends)


def tensors_of(part: object) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _mapped(part, found.append)
    return found


def in_numpy(network: Network) -> Network:
    return _mapped(network, lambda tensor: tensor.numpy(force=True).copy())


def _mapped(part: Part, change: Callable[[torch.Tensor], object]) -> Part:
    """The same structure with each tensor changed."""
    changed: Any = part
    if isinstance(part, torch.Tensor):
        changed = change(part)
    elif isinstance(part, tuple):
        changed = tuple(_mapped(each, change) for each in part)
    elif is_dataclass(changed) and not isinstance(changed, type):
        changed = replace(
            changed, **{f.name: _mapped(getattr(part, f.name), change) for f in fields(changed)}
        )
    return changed  # type: ignore[no-any-return]
