"""Processes that train one model together, each on its own batches."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from newcomer.core.errors import InputError
from newcomer.training.device import CPU

if TYPE_CHECKING:
    from torch import Tensor

Value = TypeVar("Value")

# The others wait while the first one validates, which takes long on a large graph.
_LONGEST_WAIT = timedelta(hours=2)


@dataclass(frozen=True)
class Crew:
    """By default, one process alone. Every member must make the same calls in the same order."""

    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def from_first(self, make: Callable[[], Value]) -> Value:
        """What `make` gives in the first process, which is the only one to call it."""
        if self.size == 1:
            return make()
        from torch import distributed

        box: list[Any] = [make() if self.is_first else None]
        distributed.broadcast_object_list(box)
        value: Value = box[0]
        return value

    def agrees_on(self, value: object) -> bool:
        from torch import distributed

        values = [value] * self.size
        distributed.all_gather_object(values, value)
        return all(each == value for each in values)

    def copy_from_first(self, tensors: Iterable["Tensor"]) -> None:
        if self.size > 1:
            from torch import distributed

            for tensor in tensors:
                distributed.broadcast(tensor.detach(), 0)

    def add_up(self, tensors: Iterable["Tensor"]) -> None:
        """In place, over all the processes."""
        if self.size > 1:
            from torch import distributed

            for sent in [distributed.all_reduce(each, async_op=True) for each in tensors]:
                sent.wait()


def launched() -> Crew:
    """This process's place among those that `torchrun` started."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return Crew()
    return Crew(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


@contextmanager
def joined(device: str) -> Iterator[Crew]:
    """The program's own process group if it has one, or else that of `torchrun`."""
    from torch import cuda, distributed

    with ExitStack() as stack:
        if device != CPU:
            stack.enter_context(cuda.device(device))
        if not distributed.is_initialized():
            if "MASTER_ADDR" not in os.environ:
                cure = "Start the program with torchrun, or call init_process_group first."
                raise InputError("there are no other processes to train with", cure)
            backend = "gloo" if device == CPU else "nccl"
            distributed.init_process_group(backend, timeout=_LONGEST_WAIT)
            stack.callback(distributed.destroy_process_group)
        yield Crew(distributed.get_rank(), distributed.get_world_size())
