"""Each client's own copy of what it reads, so that one backward pass gives each its gradient."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from newcomer.core.arrays import Ints
from newcomer.federated.messages import Tensors
from newcomer.federated.update import Dense, Part, Product, Rows


class Copies:
    """A loss reads each shared parameter in one of three ways, and the same way in every epoch."""

    def __init__(self, shared: Tensors, private: Tensors, count: int, *, learns: bool) -> None:
        self.shared, self._count = shared, count
        # Whether the shared parameters want gradients. The private ones always do.
        self.learns = learns
        self.private = private
        self.read: Tensors = {}
        self._downloaded: Tensors = {}
        self._forms: dict[str, Callable[[Tensor], Part]] = {}

    def own(self, name: str) -> Tensor:
        """A private parameter."""
        return self.private[name].requires_grad_()

    def whole(self, name: str) -> Tensor:
        """Clients × the parameter."""
        return self._copy(name, lambda whole: whole.expand(self._count, *whole.shape), Dense)

    def rows(self, name: str, rows: Ints) -> Tensor:
        """`table[rows]`, for a padded list of distinct rows from each client."""
        index = torch.as_tensor(rows).long()
        form = partial(Rows, len(self.shared[name]), index)
        return self._copy(name, lambda table: torch.embedding(table, index), form)

    def products(self, name: str, queries: Tensor) -> Tensor:
        """`queries @ table.T`, for a few queries from each client, in a loss of one epoch."""
        self._forms[name] = partial(Product, right=queries.detach())
        products = self.read[name] = (queries @ self.shared[name].T).requires_grad_()
        return products

    def gradients(self, losses: Tensor) -> tuple[Tensors, Tensors]:
        """Of the shared parameters that were read, and of the private ones."""
        shared = self.read if self.learns else {}
        wanted = [*shared.values(), *map(self.own, self.private)]
        found = torch.autograd.grad(losses.sum(), wanted, materialize_grads=True)
        return (
            dict(zip(shared, found, strict=False)),
            dict(zip(self.private, found[len(shared) :], strict=True)),
        )

    def changes(self) -> Tensors:
        """What was downloaded, less what local training made of it."""
        return {name: start - self.read[name].detach() for name, start in self._downloaded.items()}

    def as_parts(self, values: Tensors) -> dict[str, Part]:
        return {name: self._forms[name](part) for name, part in values.items()}

    def _copy(
        self, name: str, take: Callable[[Tensor], Tensor], form: Callable[[Tensor], Part]
    ) -> Tensor:
        if name not in self.read:
            self._downloaded[name], self._forms[name] = take(self.shared[name]), form
            self.read[name] = self._downloaded[name].detach()
        return self.read[name].requires_grad_(self.learns)
