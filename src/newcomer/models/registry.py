"""Every model by name. A model's module is imported only when it is asked for."""

from collections.abc import Iterator
from importlib.metadata import EntryPoint, entry_points

from newcomer.core.errors import InputError, choose_from
from newcomer.core.extras import require
from newcomer.core.model import Model, Task

ENTRY_POINT_GROUP = "newcomer.models"

BUILT_IN = {
    "blend": "newcomer.models.blend.model:Blend",
    "ginrec": "newcomer.models.graph.ginrec.model:GInRec",
    "popular": "newcomer.models.popular:Popular",
    "trending": "newcomer.models.live.plain:Trending",
    "session-knn": "newcomer.models.live.plain:SessionKnn",
    "content": "newcomer.models.content:Content",
    "ease": "newcomer.models.ease:Ease",
    "knn": "newcomer.models.knn:Knn",
    "als": "newcomer.models.als:Als",
    "bpr-mf": "newcomer.models.bpr_mf:BprMf",
    "graphsage": "newcomer.models.graph.graphsage:GraphSage",
    "pinsage": "newcomer.models.graph.pinsage:PinSage",
    "idcf": "newcomer.models.idcf:Idcf",
    "fr-csu": "newcomer.federated.models.fr_csu.model:FrCsu",
    "fedmf": "newcomer.federated.models.baselines.model:FedMf",
    "fedncf": "newcomer.federated.models.baselines.model:FedNcf",
    "fedmvmf": "newcomer.federated.models.baselines.model:FedMvmf",
    "feddcn": "newcomer.federated.models.baselines.model:FedDcn",
    "fedwdr": "newcomer.federated.models.baselines.model:FedWdr",
    "fedppr": "newcomer.federated.models.baselines.model:FedPpr",
    "ifedncf": "newcomer.federated.models.baselines.model:IFedNcf",
    "ipfedrec": "newcomer.federated.models.baselines.model:IPFedRec",
    "private": "newcomer.federated.models.private.model:Private",
}

DEFAULTS: dict[Task, str] = {"ranking": "blend", "rating": "als"}

_CENTRAL_NETWORKS = {"ginrec", "graphsage", "pinsage", "idcf"}
_FEDERATED_WITHOUT_TORCH = {"private"}


def check_installed(model: Model) -> None:
    """That a built-in model can be fitted here. To score, none needs an extra."""
    if model.name not in BUILT_IN:
        return
    what, privacy = f"fitting {model.name}", ("cryptography", "dp_accounting")
    if model.name in _FEDERATED_WITHOUT_TORCH:
        require(what, "federated", *privacy)
    elif model.federated:
        require(what, "torch", "torch", "sklearn", *privacy)
    elif model.name in _CENTRAL_NETWORKS:
        require(what, "torch", "torch", "sklearn")


def names() -> list[str]:
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP).names - BUILT_IN.keys())
    return [*BUILT_IN, *installed]


def find(name: str) -> type[Model]:
    if name in BUILT_IN:
        entry = EntryPoint(name, BUILT_IN[name], ENTRY_POINT_GROUP)
    elif name in names():
        entry = entry_points(group=ENTRY_POINT_GROUP)[name]
    else:
        raise InputError(f"there is no model named {name!r}", choose_from(name, names()))
    model: type[Model] = entry.load()
    return model


def find_defined(name: str) -> type[Model] | None:
    """A registered model, or else the latest of that name that the running program has defined."""
    if name in BUILT_IN or name in names():
        return find(name)
    own = [kind for kind in _descendants(Model.__subclasses__()) if vars(kind).get("name") == name]
    return own[-1] if own else None


def _descendants(kinds: list[type[Model]]) -> Iterator[type[Model]]:
    for kind in kinds:
        yield kind
        yield from _descendants(kind.__subclasses__())
