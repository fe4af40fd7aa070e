"""Ways to split the data. Each is a module here with `splits(dataset, plan) -> list[Split]`."""

from importlib import import_module
from pkgutil import iter_modules

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, choose_from
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.split import Split


def make_splits(dataset: Dataset, plan: Plan) -> list[Split]:
    modules = {module.name.replace("_", "-"): module.name for module in iter_modules(__path__)}
    if plan.protocol not in modules:
        cure = choose_from(plan.protocol, modules)
        raise InputError(f"there is no protocol named {plan.protocol!r}", cure)
    protocol = import_module(f"{__name__}.{modules[plan.protocol]}")
    splits: list[Split] = protocol.splits(dataset, plan)
    if not any(group for split in splits for group in split.groups):
        raise InputError(
            "the data is too small to split: nothing that was held out is left to find",
            "Give more interactions, with items that several users share.",
        )
    return splits
