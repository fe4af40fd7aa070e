"""Asking the processor for a row before it is needed, which hides the wait for memory."""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from newcomer.core.arrays import Floats

_CACHE_LINE = 64


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To be read, kept in every cache, and data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *map(number, (0, 3, 1))])

    return types.void(types.intp), emit


@njit(cache=True, nogil=True, inline="always")
def prefetch_row(table: Floats, row: int) -> None:
    start = int(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, table.strides[0], _CACHE_LINE):
        _prefetch(start + offset)  # type: ignore[call-arg]
