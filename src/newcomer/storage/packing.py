"""`Stored` objects as JSON and a flat set of arrays, and back.

Text, numbers, booleans, None and lists stand for themselves. Anything else is a JSON object
whose `is` says what it was.
"""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from newcomer.core.scratch import pieces
from newcomer.core.stored import Stored
from newcomer.storage.migrations import upgraded, version_of
from newcomer.storage.tags import tag_of, type_of

Arrays: TypeAlias = dict[str, NDArray[Any]]

# The JSON is an array of bytes, because safetensors limits the size of its header.
_CONTENTS = "contents.json"
# A smaller array gains little. A larger one is used where it lies in the file, and not copied.
_NARROWED_SIZES = range(10_000, 4_000_000)


class Packer:
    """Gathers `arrays`, each named for the place where it was first found.

    If it `narrows`, whole numbers are kept in the smallest type that holds them.
    """

    def __init__(self, *, narrows: bool = False) -> None:
        self.arrays: Arrays = {}
        self._narrows = narrows
        # The array is kept, so that no other can get its id.
        self._names: dict[int, tuple[str, NDArray[Any]]] = {}

    def pack(self, value: Any, place: str) -> object:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value, place)
        if isinstance(value, Stored) and dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            tag, each = tag_of(type(value)), self._each(fields, place)
            return {"is": "object", "tag": tag, "version": version_of(tag), "of": each}
        if type(value) is tuple and set(map(type, value)) == {str}:
            return {"is": "texts", "of": value}  # Ids come by the million.
        if type(value) is tuple:
            return {"is": "tuple", "of": self.pack(list(value), place)}
        if type(value) is list:
            return [self.pack(each, f"{place}.{n}") for n, each in enumerate(value)]
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"is": "dict", "of": self._each(value, place)}
        if type(value).__name__ == "csr_array":  # By name, because SciPy is slow to import.
            parts = self.pack([value.data, value.indices, value.indptr], place)
            return {"is": "csr", "shape": list(map(int, value.shape)), "of": parts}
        raise TypeError(f"{place} is a {type(value).__name__}, which a model file cannot hold")

    def _each(self, values: Mapping[str, object], place: str) -> dict[str, object]:
        return {key: self.pack(value, f"{place}.{key}") for key, value in values.items()}

    def _array(self, array: NDArray[Any], place: str) -> object:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{place} is an array of {array.dtype}, which a model file cannot hold")
        if _is_constant(array):  # Such as the ratings, weights and times of plain clicks.
            fill = array.flat[0].item()
            return {"is": "constant", "of": fill, "shape": array.shape, "type": array.dtype.name}
        if id(array) not in self._names:
            self._names[id(array)] = (name := f"{len(self.arrays)}:{place}"), array
            self.arrays[name] = _narrowed(array) if self._narrows else array
        name = self._names[id(array)][0]
        if self.arrays[name] is array:
            return {"is": "array", "of": name}
        return {"is": "narrowed", "of": name, "type": array.dtype.name}


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    if array.size not in _NARROWED_SIZES:
        return array
    with np.errstate(invalid="ignore"):
        for kind in ("i1", "i2", "i4")[: array.itemsize.bit_length() - 1]:
            if (narrow := array.astype(kind)).astype(array.dtype).tobytes() == array.tobytes():
                return narrow
    return array


def _is_constant(array: NDArray[Any]) -> bool:
    if not array.size:
        return False
    first = array.flat[0]
    return all((np.isnan(p) if np.isnan(first) else p == first).all() for p in pieces(array))


def unpack(packed: Any, arrays: Arrays) -> Any:
    match packed:
        case list():
            return [unpack(each, arrays) for each in packed]
        case {"is": "array", "of": name}:
            return arrays[name]
        case {"is": "narrowed", "of": name, "type": dtype}:
            return arrays[name].astype(dtype)
        case {"is": "constant", "of": fill, "shape": shape, "type": dtype}:
            return np.full(shape, fill, dtype)
        case {"is": "object", "tag": tag, "version": version, "of": fields}:
            kind, values = type_of(tag), unpack({"is": "dict", "of": fields}, arrays)
            return kind(**upgraded(tag, version, values))
        case {"is": "texts", "of": texts}:
            return tuple(texts)
        case {"is": "tuple", "of": values}:
            return tuple(unpack(values, arrays))
        case {"is": "dict", "of": values}:
            return {key: unpack(value, arrays) for key, value in values.items()}
        case {"is": "csr", "shape": shape, "of": parts}:
            from scipy.sparse import csr_array

            return csr_array(tuple(unpack(parts, arrays)), tuple(shape))
        case dict():
            raise KeyError(packed.get("is"))
    return packed


def embed_json(contents: object, arrays: Arrays) -> Arrays:
    """The arrays, and one more that holds `contents` as JSON."""
    text = json.dumps(contents, ensure_ascii=False, separators=(",", ":"))
    return {_CONTENTS: np.frombuffer(text.encode(errors="surrogatepass"), np.uint8), **arrays}


def extract_json(arrays: Arrays) -> tuple[Any, Arrays]:
    return json.loads(arrays.pop(_CONTENTS).tobytes()), arrays
