"""SciPy's BLAS and LAPACK inside kernels, in place and on one triangle.

numba's own `np.linalg` copies its input, has no triangular solve, and
compiles slowly. Routines are linked by name, because a kernel holding an address cannot be cached.

Fortran reads a C-ordered matrix as its transpose, so its "L" below is our upper triangle.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel


def _link(library: str, routine: str, n_arguments: int) -> Any:
    name = f"bayint_{routine}"
    add_symbol(name, get_cython_function_address(f"scipy.linalg.cython_{library}", routine))
    return types.ExternalFunction(name, types.void(*[types.voidptr] * n_arguments))


_dpotrf = _link("lapack", "dpotrf", 5)
_dtrsv = _link("blas", "dtrsv", 8)

_LOWER, _PLAIN, _TRANSPOSED = (np.array([ord(flag)], dtype=np.uint8) for flag in "LNT")


@kernel
def _integer(value: int) -> Any:
    boxed = np.empty(1, dtype=np.int32)
    boxed[0] = value
    return boxed


@kernel
def cholesky(matrix: Floats) -> bool:
    """Overwrite the upper triangle with U, where matrix = U'U; False if not positive definite."""
    size, status = _integer(len(matrix)), _integer(0)
    if len(matrix):  # LAPACK prints an error for an empty one
        _dpotrf(_LOWER.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
    return bool(status[0] == 0)


@kernel
def solve_upper(upper: Floats, vector: Floats, transposed: bool) -> None:
    """Overwrite `vector` with the solution of U v = vector, or of U'v = vector."""
    size, stride = _integer(len(upper)), _integer(1)
    flag = _PLAIN if transposed else _TRANSPOSED
    if len(upper):
        _dtrsv(
            _LOWER.ctypes, flag.ctypes, _PLAIN.ctypes, size.ctypes,
            upper.ctypes, size.ctypes, vector.ctypes, stride.ctypes,
        )  # fmt: skip
