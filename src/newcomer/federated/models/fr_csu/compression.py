"""Tables go down to warm clients in 8 bits a number. The server keeps them in full."""

import torch

from newcomer.federated.engine.messages import Tensors
from newcomer.federated.models.fr_csu.download import ITEM_TABLES

_TABLES = (*ITEM_TABLES, "prototype.0")
_STEPS, _LEVELS = " steps", 127


def compressed(shared: Tensors) -> Tensors:
    """Each row has its own step, since a bestseller's is far longer than a rare item's."""
    download = dict(shared)
    for name in _TABLES:
        if name in shared and shared[name].numel():
            steps = shared[name].abs().amax(1, keepdim=True).clamp(min=1e-30) / _LEVELS
            download[name] = (shared[name] / steps).round().to(torch.int8)
            download[name + _STEPS] = steps
    return download


def restored(download: Tensors) -> Tensors:
    return {
        name: values * download[name + _STEPS] if name + _STEPS in download else values
        for name, values in download.items()
        if not name.endswith(_STEPS)
    }
