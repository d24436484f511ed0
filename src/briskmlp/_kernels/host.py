"""The vector unit that Numba compiles for, and the register tiles that suit it."""

import os
import platform

import numpy as np
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
CACHE_LINE_BYTES = 64


_FEATURES = set(
    (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)


def _vector_unit() -> tuple[int, int]:
    """Bytes in a vector register, and how many registers there are."""
    # Lets the tests run another CPU's shapes: LLVM splits a vector that is too wide.
    if forced := os.environ.get("_BRISKMLP_VECTOR_UNIT"):
        width, count = forced.split("x")
        return int(width), int(count)
    if "+avx512f" in _FEATURES:
        return 64, 32
    if "+avx" in _FEATURES:
        return 32, 16
    return 16, 16 if IS_X86 else 32


VECTOR_BYTES, REGISTERS = _vector_unit()
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES and VECTOR_BYTES == 64

# A tile's sums, one row of operands and a broadcast value must all stay in registers.
TILE_ROWS = 4
TILE_VECTORS = 3 if REGISTERS < 32 else 4


def lane_count(dtype: DTypeLike) -> int:
    """Numbers of this type in one vector."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize
