"""IFedNCF (Zhang and others 2024): FedNCF, with its item tables aligned to content."""

from dataclasses import dataclass

from newcomer.models.federated.baselines.aligned import Aligned
from newcomer.models.federated.baselines.fedncf import NcfNetwork
from newcomer.models.federated.baselines.model import Baseline


@dataclass(frozen=True)
class AlignedNcfNetwork(Aligned, NcfNetwork):
    pass


class IFedNcf(Baseline):
    name = "ifedncf"
    network = AlignedNcfNetwork
    places_new_items = reads_text = True
