"""Making a network's weights, and taking them out of PyTorch."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch

from newcomer.graph.aggregators import AGGREGATORS
from newcomer.graph.autoencoder import Autoencoder, Dense
from newcomer.graph.gates import MATRICES
from newcomer.models.ginrec.model import GInRec
from newcomer.models.ginrec.network import Identities, Layer, Network
from newcomer.models.ginrec.recipes import RECIPES

_HIDDEN = 128

Part = TypeVar("Part")


def initial(
    settings: GInRec, features: int, relations: int, identities: tuple[int, int], rng: np.random.Generator
) -> Network:
    """An untrained network, with offsets for this many nodes, of which the first are items."""
    recipe, width = RECIPES[settings.recipe], settings.width

    def glorot(*shape: int) -> torch.Tensor:
        bound = math.sqrt(6 / sum(shape[-2:]))
        return torch.from_numpy(rng.uniform(-bound, bound, shape).astype(np.float32))

    def dense(*sizes: int) -> tuple[Dense, Dense]:
        first, second = (Dense(glorot(n, m), torch.zeros(m)) for n, m in pairwise(sizes))
        return first, second

    def layer() -> Layer:
        gate_shape = (relations if settings.relations else 1, width, width)
        gate = tuple(glorot(*gate_shape) for _ in range(MATRICES[settings.gate]))
        mixing = tuple(glorot(width, width) * X.get("mix", 0.5) for _ in range(AGGREGATORS[settings.aggregator].matrices))
        return Layer(settings.gate, gate, settings.aggregator, mixing)

    from newcomer.models.ginrec.recipes import X
    nodes, items = identities
    joined_width = width * (settings.layers + recipe.joins_start)
    offsets = Identities(torch.zeros(nodes, width), torch.zeros(items, joined_width))
    network = Network(
        Autoencoder(dense(features, _HIDDEN, width), dense(width, _HIDDEN, features)),
        tuple(layer() for _ in range(settings.layers)),
        offsets if recipe.identities else None,
        recipe.joins_start,
        recipe.by_relation,
        (relations,) + ((2 + 2 * len(recipe.recent) if X.get('once') else relations),) * (settings.layers - 1),
    )
    return _mapped(network, torch.Tensor.requires_grad_)


def tensors_of(part: object) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _mapped(part, found.append)
    return found


def in_numpy(network: Network) -> Network:
    return _mapped(network, lambda tensor: tensor.detach().numpy().copy())


def _mapped(part: Part, change: Callable[[torch.Tensor], object]) -> Part:
    """The same structure with each tensor changed."""
    changed: Any = part
    if isinstance(part, torch.Tensor):
        changed = change(part)
    elif isinstance(part, tuple):
        changed = tuple(_mapped(each, change) for each in part)
    elif is_dataclass(changed) and not isinstance(changed, type):
        changed = replace(changed, **{f.name: _mapped(getattr(part, f.name), change) for f in fields(changed)})
    return changed  # type: ignore[no-any-return]
