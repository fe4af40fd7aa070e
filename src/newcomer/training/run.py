"""Where and how a fit runs: its device, its processes, its checkpoints and its length."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import Field

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.extras import require
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored

Made = TypeVar("Made")

CPU = "cpu"
# The other processes wait while the first one validates, which takes long on a large graph.
_LONGEST_WAIT = timedelta(hours=2)


def checked_device(device: str) -> str:
    """The device's full name. Under `torchrun`, plain "cuda" gives each process its own GPU."""
    if not (match := re.fullmatch(r"cpu|cuda(?::([0-9]+))?", device.strip().lower())):
        raise InputError(f"there is no device {device!r}", "Choose cpu, cuda, or cuda:N for GPU N.")
    if match[0] == CPU:
        return CPU
    require(f"the device {match[0]}", "gpu", "torch")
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


class ProcessGroup(NamedTuple):
    """The processes that train one model. Each must make the same calls in the same order."""

    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def broadcast(self, make: Callable[[], Made]) -> Made:
        """What `make` gives in the first process, which is the only one to call it."""
        if self.size == 1:
            return make()
        from torch import distributed

        box: list[Any] = [make() if self.is_first else None]
        distributed.broadcast_object_list(box)
        made: Made = box[0]
        return made

    def agrees_on(self, value: object) -> bool:
        from torch import distributed

        values = [value] * self.size
        distributed.all_gather_object(values, value)
        return all(each == value for each in values)


def launched_group() -> ProcessGroup:
    """This process's place among those that `torchrun` started."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return ProcessGroup()
    return ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


@contextmanager
def joined_group(device: str) -> Iterator[ProcessGroup]:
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
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())


@dataclass(frozen=True, eq=False)
class TrainState(Stored):
    """All that `train` needs to go on after a `step`. `arrays` has a list for each purpose."""

    step: int
    seconds: float
    best_quality: float
    stale: int
    arrays: dict[str, list[Floats]]


class Checkpointer:
    """Keeps the state of a fit. This one keeps nothing."""

    def preprocessed(self, make: Callable[[], Made]) -> Made:
        """What training builds on. It is kept too, as another processor would make it otherwise."""
        return make()

    def last(self) -> TrainState | None:
        return None

    def is_due(self) -> bool:
        return False

    def keep(self, state: TrainState, /) -> None:
        pass


class Run(NamedTuple):
    """Unlike a model's settings, none of it is kept in the model file."""

    device: str = CPU
    group: ProcessGroup = ProcessGroup()
    checkpointer: Checkpointer = Checkpointer()


PLAIN_RUN = Run()


class DeviceModel(Model):
    """A model that can train on a GPU."""

    # Can it also share the work among processes, and resume from a checkpoint?
    supports_distributed: ClassVar[bool] = False

    @abstractmethod
    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> Scorer: ...


class GradientModel(Model):
    """A model that learns by gradient steps."""

    steps: int = Field(1000, ge=1, description="The most gradient steps to take")
    seconds: float | None = Field(
        None, gt=0, description="The most processor time to train for; makes a fit unrepeatable"
    )
    learning_rate: float = Field(1e-3, gt=0, description="Adam's step size")
    check_every: int = Field(50, ge=1, description="Steps between two validations")
    patience: int = Field(5, ge=1, description="Validations without a gain before stopping")
