"""Answering a request for some clients that live in one place. Only their sum leaves it."""

import numpy as np
import torch

from newcomer.core.arrays import Ints
from newcomer.federated.messages import Report, Request, Tensors
from newcomer.federated.privacy import Privacy
from newcomer.federated.task import Clients, LocalTask
from newcomer.federated.update import finite
from newcomer.numeric.padding import by_length

# A batch is small enough for the processor's cache: it has this many events at most, and its
# clients times the rows of the largest table are this many at most.
_EVENTS_AT_ONCE, _PAIRS_AT_ONCE, _FEWEST_AT_ONCE = 16_000, 400_000, 32


def answer(
    task: LocalTask,
    request: Request,
    clients: Clients,
    asked: Ints,
    privacy: Privacy,
    *,
    batched: bool = True,
) -> Report:
    """The report of the `asked` clients, whose private parameters change in place.

    A batch is padded to its longest history. With parameters that overflow, the padding spoils an
    update, and so one client decides on another's. Where the server is not trusted, do not batch.
    """
    request = task.received(request)
    asked = asked[task.takes_part(request, clients.dice.take(asked))]
    tallest = max((len(values) for values in request.shared.values()), default=1)
    most = max(_PAIRS_AT_ONCE // max(tallest, 1), _FEWEST_AT_ONCE) if batched else 1
    sums: Tensors = {}
    totals, sent = np.zeros(2), 0
    for batch in by_length(clients.profiles.lengths[asked], most, _EVENTS_AT_ONCE):
        update = task.run(request, clients.take(asked[batch]))
        clients.keep(asked[batch], update.private)
        scales = privacy.scales(update)
        for name, part in update.parts.items():
            if name not in sums:
                sums[name] = torch.zeros(part.shape)
            # Scaling by zero would not remove a NaN.
            (part if scales[name].all() else finite(part)).add_to(sums[name], scales[name])
        sent += privacy.bytes(update)
        totals += float(update.weights.sum()), float(update.losses.sum())
    weight, loss = totals.tolist()
    return privacy.released(Report(sums, weight, loss, len(asked), sent))
