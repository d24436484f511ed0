"""Time per epoch beside scikit-learn, PyTorch, torch.compile and JAX: `make bench`.

Each peer runs in two processes, one on all cores and one on a single core, and its better one
counts. The processes take turns, round after round, and each one's median is reported.
The tabular estimators' step, which has no peer, is timed first.
"""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from .common import (
    FIGURES,
    against,
    blas_gflops,
    cpu_has_bfloat16,
    machine,
    print_header,
    print_row,
)
from .contenders import AVX2_ALONE, TRAINERS, Workload, keep_to_one_core, timed_run

WORKLOADS = [
    Workload("online SGD", (20, 100, 1), 1, 2000, "sgd", 0.0, 400, 2.5),
    Workload("default", (20, 100, 1), 200, 20_000, "adam", 0.0, 14, 1.4),
    Workload("small", (16, 64, 64, 26), 32, 16_000, "adam", 0.0, 18, 1.8),
    Workload("deep", (54, 256, 256, 256, 7), 256, 10_240, "adam", 0.0, 2.3, 1.2),
    Workload("wide", (784, 256, 10), 128, 10_240, "adam", 0.0, 3, 1.2),
]
NEIGHBOURS = [
    Workload("online, Nesterov", (20, 100, 1), 1, 2000, "sgd", 0.9, 400, 2.5),
    Workload("default, float64", (20, 100, 1), 200, 20_000, "adam", 0.0, 8, 1, "float64"),
    Workload("two of 1,000", (100, 1000, 1000, 10), 200, 2000),
    Workload("near online", (23, 90, 1), 1, 2000, "sgd", 0.0, 400, 2.5),
    Workload("near default", (23, 110, 1), 180, 19_800, "adam", 0.0, 14, 1.4),
    Workload("near small", (17, 60, 70, 21), 30, 15_000, "adam", 0.0, 18, 1.8),
    Workload("near deep", (50, 250, 270, 230, 9), 250, 10_000, "adam", 0.0, 2.3, 1.2),
    Workload("near wide", (700, 300, 12), 125, 10_000, "adam", 0.0, 3, 1.2),
]
IN_BFLOAT16 = {"deep": 1.4, "wide": 1.4, "two of 1,000": 1.4}  # wanted over our own float32
AIM_OVER_FASTEST, AIM_OF_LIMIT = 2, 0.85  # either will do
WANTED_SHARES = {"default": 0.45, "small": 0.45}  # of the limit
MODULES = {
    "briskmlp": "briskmlp",
    "scikit-learn": "sklearn",
    "PyTorch": "torch",
    "torch.compile": "torch",
    "JAX": "optax",
}
RUN_SECONDS = 0.3  # a run has as many epochs as fill this, from 2 to 50
LOSS_TOLERANCE = 0.05  # the libraries shuffle differently

Pools = list[tuple[str, ProcessPoolExecutor]]


@dataclass
class Result:
    microseconds: float  # for a row
    first_call: float  # seconds that the first call took beyond a later one
    curve: list[float]


def measure(workload: Workload, pools: Pools, rounds: int, bfloat16: bool) -> dict[str, Result]:
    """By library. With `bfloat16`, those that have it also run as "<library>, bfloat16"."""
    turns = [(library, library, pool, workload) for library, pool in pools]
    if bfloat16:
        rounded = replace(workload, precision="bfloat16")
        turns += [(f"{n}, bfloat16", n, pool, rounded) for n, pool in pools if n != "scikit-learn"]

    def run(index: int, epochs: int) -> tuple[float, list[float]]:
        _, library, pool, job = turns[index]
        time.sleep(0.1)  # the last library's threads spin for a while
        return pool.submit(timed_run, library, job, epochs).result()

    everyone = range(len(turns))
    cold, warm = zip(*((run(i, 1)[0], run(i, 1)[0]) for i in everyone), strict=True)
    epochs = [int(np.clip(RUN_SECONDS / one, 2, 50)) for one in warm]
    runs = [[run(i, epochs[i]) for i in everyone] for _ in range(rounds)]
    results: dict[str, Result] = {}
    for i, (name, *_) in enumerate(turns):
        took = statistics.median(turn[i][0] for turn in runs) / epochs[i] / workload.rows * 1e6
        if name not in results or took < results[name].microseconds:
            results[name] = Result(took, max(0.0, cold[i] - warm[i]), runs[0][i][1])
    return results


def loss_gap(results: dict[str, Result]) -> float:
    """The widest gap to briskmlp's loss at a peer's last epoch, as a share of the first loss."""
    ours = results["briskmlp"].curve
    lasts = [(r.curve, min(len(r.curve), len(ours)) - 1) for r in results.values()]
    return max(abs(curve[last] - ours[last]) for curve, last in lasts) / ours[0]


def time_tables(names: list[str], rounds: int) -> None:
    """Called in briskmlp's own process, as the others must not load it."""
    from .table_steps import print_tables

    print_tables(names, rounds)


def draw(measured: dict[Workload, dict[str, Result]]) -> None:
    import matplotlib.pyplot as plt

    colours = {
        "briskmlp": "#0072B2",
        "JAX": "#E69F00",
        "torch.compile": "#009E73",
        "PyTorch": "#CC79A7",
        "scikit-learn": "#999999",
    }
    figure, axes = plt.subplots(
        1, len(measured), figsize=(11, 2.6), sharey=True, layout="constrained"
    )
    for ax, (workload, results) in zip(axes, measured.items(), strict=True):
        names = [name for name in reversed(colours) if name in results]
        speeds = [
            results["scikit-learn"].microseconds / results[name].microseconds for name in names
        ]
        bars = ax.barh(names, speeds, color=[colours[name] for name in names])
        ax.bar_label(bars, [f"{s:.0f}×" if s >= 10 else f"{s:.1f}×" for s in speeds], padding=3)
        ax.set(xlim=(0, 1.3 * max(speeds)), xticks=[])
        shape = "-".join(map(str, workload.widths))
        ax.set_title(f"{workload.name}\n{shape}, batch {workload.batch}", fontsize=9, loc="left")
        ax.spines[["top", "right", "bottom"]].set_visible(False)
        ax.tick_params(left=False)
    figure.suptitle(
        "Training speed, as a multiple of scikit-learn's", x=0.01, ha="left", weight="bold"
    )
    figure.savefig(FIGURES / "speed.png", dpi=130)


def print_bfloat16(measured: dict[Workload, dict[str, Result]], libraries: list[str]) -> None:
    names = [name for name in libraries if name != "scikit-learn"]
    times = [f"{name}, µs a row in bfloat16" for name in names]
    print_header(["Workload", *times, "Over our float32 (wanted)", "Over the fastest peer", "Loss"])
    for workload, results in measured.items():
        if ours := results.get("briskmlp, bfloat16"):
            plain = results["briskmlp"]
            peer = min(r.microseconds for name, r in results.items() if "briskmlp" not in name)
            last = min(len(ours.curve), len(plain.curve)) - 1
            print_row([
                workload.name,
                *(f"{results[f'{name}, bfloat16'].microseconds:.3g}" for name in names),
                against(plain.microseconds / ours.microseconds, IN_BFLOAT16[workload.name]),
                f"{peer / ours.microseconds:.2f}×",
                f"{ours.curve[last] / plain.curve[last] - 1:+.1%}",
            ])  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", action="store_true", help="redraw docs/figures/speed.png")
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(AVX2_ALONE)  # for the processes that are about to start
    workloads = [w for w in WORKLOADS + NEIGHBOURS if not options.names or w.name in options.names]
    libraries = [name for name in TRAINERS if importlib.util.find_spec(MODULES[name])]
    header = ["Workload", "Network", "Batch", *(f"{name}, µs a row" for name in libraries)]
    header += ["Over scikit-learn (wanted)", "Over the fastest peer (wanted)", "Share of BLAS rate"]
    header += [f"{AIM_OVER_FASTEST}× or {AIM_OF_LIMIT:.0%}", "Loss gap"]
    context, measured = multiprocessing.get_context("spawn"), {}
    with ExitStack() as stack:
        pools = [
            (name, stack.enter_context(ProcessPoolExecutor(1, context, setup)))
            for name in libraries
            for setup in ([None] if name == "briskmlp" else [None, keep_to_one_core])
        ]
        own = pools[0][1]
        absent = [f"{name} is not installed" for name in TRAINERS if name not in libraries]
        print(own.submit(machine).result(), *absent, sep="\n", flush=True)
        own.submit(time_tables, options.names, options.rounds).result()
        if not workloads:
            return
        has_bfloat16 = own.submit(cpu_has_bfloat16).result()
        print_header(header)
        for workload in workloads:
            bfloat16 = has_bfloat16 and workload.name in IN_BFLOAT16
            results = measured[workload] = measure(workload, pools, options.rounds, bfloat16)
            ours, *peers = (results[name].microseconds for name in libraries)
            limit = own.submit(blas_gflops, workload.dtype).result()
            share, lead = workload.flops / ours / 1e3 / limit, min(peers) / ours
            wanted = WANTED_SHARES.get(workload.name, 0)
            verdict = f" ({wanted:.0%}{', missed' * (share < wanted)})"
            print_row([
                workload.name,
                "-".join(map(str, workload.widths)),
                workload.batch,
                *(f"{microseconds:.3g}" for microseconds in (ours, *peers)),
                against(peers[0] / ours, workload.over_sklearn),
                against(lead, workload.over_fastest),
                f"{share:.0%} of {limit:.0f} GFLOP/s{verdict if wanted else ''}",
                "met" if lead >= AIM_OVER_FASTEST or share >= AIM_OF_LIMIT else "missed",
                f"{loss_gap(results):.1%}",
            ])  # fmt: skip
    if has_bfloat16:
        print_bfloat16(measured, libraries)
    print("\nSeconds to compile or load, at most, on a workload's first call:")
    for name in libraries:
        print(f"  {name}: {max(results[name].first_call for results in measured.values()):.2f}")
    if options.chart:
        draw({workload: measured[workload] for workload in WORKLOADS})
    if unlike := [w.name for w, results in measured.items() if loss_gap(results) > LOSS_TOLERANCE]:
        raise SystemExit(f"The libraries did not reach the same loss on: {', '.join(unlike)}")


if __name__ == "__main__":
    main()
