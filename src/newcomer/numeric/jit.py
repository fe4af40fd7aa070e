"""Compiling a loop that allocates nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def njit_uncounted(**options: Any) -> Callable[[Function], Function]:
    """`njit` without Numba's runtime, which counts references to each array or row that is passed.

    In a short loop, that can cost fifteen times as much as the work.
    """
    options["_nrt"] = False
    decorator: Any = njit(**options)
    return decorator  # type: ignore[no-any-return]
