"""The mark on classes that a model file may hold."""

from typing import Any, ClassVar


class Stored:
    """A frozen dataclass that is saved field by field, with no pickle.

    A field holds arrays, CSR matrices, JSON values, other `Stored` objects, or tuples and
    text-keyed dicts of those. Our own types have their tags in `storage/tags.py`. Those of other
    packages are found in `classes`.
    """

    classes: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Stored.classes[cls.stored_name()] = cls

    @classmethod
    def stored_name(cls) -> str:
        # Only the top package is named, so that its classes can move between modules.
        return f"{cls.__module__.partition('.')[0]}.{cls.__qualname__}"
