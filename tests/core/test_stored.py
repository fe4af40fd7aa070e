from collections import Counter
from importlib import import_module
from pkgutil import walk_packages

import newcomer
from newcomer.core.stored import Stored


def descendants(kind):
    return {kind}.union(*map(descendants, kind.__subclasses__()))


def test_no_two_classes_share_a_name_in_model_files():
    """A file would be opened with whichever of the two was imported last."""
    for module in walk_packages(newcomer.__path__, "newcomer."):
        try:
            import_module(module.name)
        except ModuleNotFoundError as missing:
            # The extra `gpu` is no part of `dev`.
            if missing.name != "triton":
                raise
    names = Counter(kind.stored_name() for kind in descendants(Stored))
    assert [name for name, n in names.items() if n > 1 and name.startswith("newcomer.")] == []
