"""What makes Numba's kernels quick: no reference counts, one compilation, and prefetching."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE_LINE = 64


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


@njit_uncounted(cache=True, forceinline=True)
def prefetch_rows(table: NDArray[Any], first: int, end: int) -> None:
    start, size = np.int64(table.ctypes.data), table.strides[0]
    for address in range(start + first * size, start + end * size, _CACHE_LINE):
        _prefetch(address)  # type: ignore[call-arg]
