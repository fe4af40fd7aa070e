"""How Numba's kernels are compiled and cached, and what makes them quick."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE_LINE = 64
# No kernel lies in `core`.
_IMPORT = re.compile(r"^from (newcomer\.(?!core\.)\S+) import", re.MULTILINE)


def kernel(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """For a function that Python calls, and that uses code or constants from other files.

    Numba's cache notices a change to the function's own file alone. After an upgrade or an edit, it
    would run the others' old code. So the name that it is cached under has a hash of them all.
    """

    def compiled(function: Function) -> Function:
        function.__qualname__ += f"_{_source_hash(function.__module__)}"
        options = {"cache": True, "nogil": True, "fastmath": fastmath, "error_model": "numpy"}
        decorator: Any = njit(**options)  # type: ignore[call-overload]
        return decorator(function)  # type: ignore[no-any-return]

    return compiled


def inner(
    *, allocates: bool = False, fastmath: bool = True, inline: bool = False
) -> Callable[[Function], Function]:
    """For a function that only kernels call. It is cached as part of them.

    Unless it `allocates`, it is as `njit_uncounted`.
    """
    options = {"_nrt": allocates, "fastmath": fastmath, "forceinline": inline}
    return register_jitable(error_model="numpy", **options)


@cache
def _source_hash(module: str) -> str:
    source = Path(import_module(module).__file__ or "").read_text("utf-8")
    parts = source, *map(_source_hash, _IMPORT.findall(source))
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


def njit_uncounted(**options: Any) -> Callable[[Function], Function]:
    """`njit` without Numba's runtime, which counts references to each array or row that is passed.

    In a short loop, that can cost fifteen times as much as the work.
    """
    options["_nrt"] = False
    decorator: Any = njit(**options)
    return decorator  # type: ignore[no-any-return]


def typed(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Copied only if need be. Numba compiles anew for each type, layout and read-only array."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Asking the processor for memory before it is needed hides the wait."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To be read, kept in every cache, and data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *map(number, (0, 3, 1))])

    return types.void(types.intp), emit


@inner(inline=True)
def prefetch_rows(table: NDArray[Any], first: int, end: int) -> None:
    start, size = np.int64(table.ctypes.data), table.strides[0]
    for address in range(start + first * size, start + end * size, _CACHE_LINE):
        _prefetch(address)  # type: ignore[call-arg]
