"""Inverses of positive definite matrices, in place.

`scipy.linalg.lapack` holds the GIL, which stops a fit's other threads for seconds. So the same
routines are called through ctypes.
"""

from ctypes import CFUNCTYPE, byref, c_int, c_void_p

import numpy as np
from numba.extending import get_cython_function_address

from newcomer.core.arrays import Floats
from newcomer.numeric.threads import factorising
from newcomer.numeric.topk import row_batches


def inverse(square: Floats) -> Floats:
    """It reads only the lower triangle of `square`, and overwrites all of it."""
    square = _factorised(square)
    _lapack("spotri", square, b"U")
    for rows in row_batches(*square.shape):
        first, end = rows[0], rows[-1] + 1
        square[first:end, end:] = square[end:, first:end].T
        corner = square[first:end, first:end]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
    return square


def inverse_root(square: Floats) -> Floats:
    """The upper triangular R for which RRᵀ is the inverse. It overwrites `square`."""
    square = _factorised(square)
    _lapack("strtri", square, b"U", b"N")
    for row, values in enumerate(square):
        values[row + 1 :] = 0
    return square.T


def _factorised(square: Floats) -> Floats:
    square = np.require(square, np.float32, ["C", "W"])
    _lapack("spotrf", square, b"U")
    return square


def _lapack(routine: str, square: Floats, *flags: bytes) -> None:
    """LAPACK sees the transpose, so its upper triangle is our lower one."""
    size, stride, failed = c_int(len(square)), c_int(max(len(square), 1)), c_int()
    arguments = *flags, byref(size), square.ctypes.data, byref(stride), byref(failed)
    address = get_cython_function_address("scipy.linalg.cython_lapack", routine)
    with factorising(len(square)):
        CFUNCTYPE(None, *[c_void_p] * len(arguments))(address)(*arguments)
    if failed.value:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
