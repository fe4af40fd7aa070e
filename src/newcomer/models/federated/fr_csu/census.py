"""Counting how many clients met each item, so that the server knows which ones nobody did."""

from dataclasses import dataclass

import numpy as np
import torch

from newcomer.federated.messages import Request
from newcomer.federated.task import Clients, LocalTask
from newcomer.federated.update import Rows, Update
from newcomer.numeric.padding import padded

CENSUS = "census"


@dataclass(frozen=True)
class Census(LocalTask):
    item_count: int

    def run(self, request: Request, clients: Clients) -> Update:
        events = clients.profiles
        items = torch.as_tensor(padded(events.starts, events.items)).long()
        ones = torch.as_tensor(padded(events.starts, np.ones(len(events.items), np.float32)))
        rows = Rows(self.item_count, items, ones[..., None])
        return Update.of_counts(len(clients), {CENSUS: rows})
