"""The names and shapes that a sound message has, found by running the model with no clients."""

from functools import cached_property

import numpy as np

from newcomer.deployment.letters import Briefing
from newcomer.federated.dice import Dice
from newcomer.federated.messages import Request, Tensors
from newcomer.federated.privacy import Privacy
from newcomer.federated.server import Server
from newcomer.federated.simulator import Simulator
from newcomer.federated.task import Bounds, Clients
from newcomer.storage.packing import Arrays

Shapes = dict[str, tuple[int, ...]]


def shapes_of(arrays: Arrays | Tensors) -> Shapes:
    return {name: tuple(values.shape) for name, values in arrays.items()}


class Blueprint:
    def __init__(self, briefing: Briefing) -> None:
        self._model, self._public = briefing.model, briefing.public
        self.tasks = self._model.local_tasks(self._public)
        nobody = Clients(briefing.dataset.profiles, Dice.alike(0))
        self._nobody = Simulator(self.tasks, nobody, Privacy(), 0, 0)
        self._sums: dict[str, Shapes] = {}

    @cached_property
    def shared(self) -> Shapes:
        """Of what goes down in a round."""
        server = Server(self._nobody)
        next(self._model.train(self._public, server))
        return shapes_of(server.shared)

    def zeros(self, request: Request) -> Arrays:
        """In the shape of the sums that come up."""
        if request.task not in self._sums:
            self._sums[request.task] = shapes_of(self._nobody.ask(request).sums)
        return {name: np.zeros(shape, "f4") for name, shape in self._sums[request.task].items()}

    def bounds(self, task: str) -> Bounds:
        return self.tasks[task].bounds(len(self._public.catalog))
