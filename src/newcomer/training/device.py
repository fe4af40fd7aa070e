"""Choosing the processor or a GPU. Code that may run on either makes tensors by `as_tensor`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from newcomer.core.errors import InputError

CPU = "cpu"


def checked(device: str) -> str:
    """The device's full name. Under `torchrun`, plain "cuda" gives each process its own GPU."""
    if not (match := re.fullmatch(r"cpu|cuda(?::([0-9]+))?", device.strip().lower())):
        raise InputError(f"there is no device {device!r}", "Choose cpu, cuda, or cuda:N for GPU N.")
    if match[0] == CPU:
        return CPU
    import torch

    number, count = int(match[1] or os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if not count:
        lack = "finds no GPU" if torch.version.cuda else "was installed without support for GPUs"
        cure = "Leave out --device, or use an NVIDIA GPU, its driver and a CUDA build of PyTorch."
        raise InputError(f"the device {match[0]} cannot be used, as PyTorch {lack}", cure)
    if number >= count:
        raise InputError(f"there is no GPU {number}", f"The last one here is cuda:{count - 1}.")
    return f"cuda:{number}"


@contextmanager
def tensors_on(device: str) -> Iterator[None]:
    if device == CPU:
        # A default device is a hook on every call, which is not free.
        yield
        return
    import torch

    try:
        with torch.cuda.device(device), torch.device(device):
            yield
    except torch.cuda.OutOfMemoryError as error:
        cure = "Lower the setting width, or leave out --device."
        raise InputError(f"the GPU {device} has too little memory for this fit", cure) from error
