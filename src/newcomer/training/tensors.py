"""Making the weights of a model in PyTorch, reading their rows, and taking them out as arrays."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Ints

Part = TypeVar("Part")


def parameter(rng: np.random.Generator, *shape: int, spread: float) -> Tensor:
    return torch.as_tensor(spread * rng.standard_normal(shape, np.float32)).requires_grad_()


def gather(table: Tensor, rows: Ints) -> Tensor:
    """`table[rows]`, but with a gradient that is summed in the same order on any thread."""
    return table.index_select(0, torch.as_tensor(rows))


def tensors_of(part: object) -> list[Tensor]:
    found: list[Tensor] = []
    _mapped(part, found.append)
    return found


def in_numpy(part: Part) -> Part:
    return _mapped(part, lambda tensor: tensor.numpy(force=True).copy())


def _mapped(part: Part, change: Callable[[Tensor], object]) -> Part:
    """The same structure with each tensor changed."""
    changed: Any = part
    if isinstance(part, Tensor):
        changed = change(part)
    elif isinstance(part, tuple):
        changed = tuple(_mapped(each, change) for each in part)
    elif is_dataclass(changed) and not isinstance(changed, type):
        changed = replace(
            changed, **{f.name: _mapped(getattr(part, f.name), change) for f in fields(changed)}
        )
    return changed  # type: ignore[no-any-return]
