"""What works on the processor but fails on a GPU, made to fail without one too."""

from contextlib import contextmanager
from unittest.mock import patch

import torch


@contextmanager
def gpu_rules(device=None):
    """Every other way to make or read a tensor follows PyTorch's default device."""
    to_numpy = torch.Tensor.numpy

    def numpy(tensor, *, force=False):
        assert force, "a tensor on a GPU is no array"
        return to_numpy(tensor, force=True)

    def from_numpy(array):
        raise AssertionError("this tensor would stay on the processor")

    with patch.object(torch, "from_numpy", from_numpy), patch.object(torch.Tensor, "numpy", numpy):
        yield
