"""What the benchmarks share: the machine's description and Markdown tables."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

FIGURES = Path(__file__).parent.parent / "docs" / "figures"


def machine() -> str:
    from briskmlp._kernels.compiler.host import VECTOR_BYTES

    name, info = platform.machine(), Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            name = line.partition(":")[2].strip()
    cores = f"{os.cpu_count()} cores, {8 * VECTOR_BYTES}-bit vectors"
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    kernels = {f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in pools}
    blas = " and ".join(sorted(kernels)) or "unknown"
    return f"{name}, {cores}, Python {platform.python_version()}, BLAS kernel {blas}"


def cpu_has_bfloat16() -> bool:
    from briskmlp._kernels.compiler.host import HAS_BFLOAT16

    return HAS_BFLOAT16


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def blas_gflops(dtype: str) -> float:
    """The arithmetic limit: BLAS's rate on a large product."""
    square = np.ones((2048, 2048), dtype)
    return 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(3)) / 1e9


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(names: Sequence[str]) -> None:
    print()
    print_row(names)
    print("|" + "---|" * len(names))


def against(ratio: float, wanted: float) -> str:
    shown = f"{ratio:.0f}" if ratio >= 100 else f"{ratio:.1f}" if ratio >= 10 else f"{ratio:.2f}"
    return f"{shown}× ({wanted:g}×{'' if ratio >= wanted else ', missed'})"
