"""The CPU that the kernels are compiled for."""

import os
import platform

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import DTypeLike

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
CACHE_LINE_BYTES = 64


def setting(name: str) -> str | None:
    """BRISKMLP_<name> from the environment, or else Numba's variable of the same meaning."""
    return os.environ.get(f"BRISKMLP_{name}", os.environ.get(f"NUMBA_{name}"))


def _features() -> str:
    """As LLVM writes them: "+avx2,-avx512f,..."."""
    if (chosen := setting("CPU_FEATURES")) is not None:
        return chosen
    if CPU_NAME == "generic":
        return ""
    try:
        found = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list them on every system
        return ""
    if setting("ENABLE_AVX") == "0":
        found.update({name: False for name in found if name.startswith("avx")})
    return found.flatten()


CPU_NAME = setting("CPU_NAME") or llvm.get_host_cpu_name()
CPU_FEATURES = _features()
CHECKS_BOUNDS = setting("BOUNDSCHECK") == "1"


def _has(feature: str) -> bool:
    return f"+{feature}" in CPU_FEATURES.split(",")


def _vector_unit() -> tuple[int, int]:
    """Bytes in a vector register, and how many registers there are."""
    # Lets the tests run another CPU's shapes: LLVM splits a vector that is too wide.
    if forced := os.environ.get("_BRISKMLP_VECTOR_UNIT"):
        width, count = forced.split("x")
        return int(width), int(count)
    if _has("avx512f"):
        return 64, 32
    if _has("avx"):
        return 32, 16
    return 16, 16 if IS_X86 else 32


VECTOR_BYTES, REGISTERS = _vector_unit()
HAS_BFLOAT16 = _has("avx512bf16") and VECTOR_BYTES == 64


def lane_count(dtype: DTypeLike) -> int:
    """Numbers of this type in one vector."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize
