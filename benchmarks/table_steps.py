"""The step that the tabular estimators train with, alone, as a share of BLAS's rate.

No peer has this network: piecewise-linear embeddings, learned scales and gains, dropout and AdamW.
A fit gives each network one thread, so it and BLAS are timed on one.
"""

import itertools
import statistics
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from briskmlp._engine.engine import Engine
from briskmlp._engine.rows import Rows
from briskmlp._network.architecture import Architecture, Embedding, Network, Objective, Optimiser

from .common import blas_gflops, print_header, print_row, seconds

LEVELS, BINS, ROWS = (3, 8, 20, 50, 200), 48, 8192
SCHEDULE = np.array([[1e-3, 0.02, 0.1]])  # rate, weight decay, dropout


class TableWorkload(NamedTuple):
    name: str
    numbers: int
    hidden: tuple[int, ...]
    activation: str
    batch: int


TABLE_WORKLOADS = [
    TableWorkload("table", 20, (96, 96, 96), "silu", 256),
    TableWorkload("table, small batch", 20, (96, 96, 96), "silu", 64),
    TableWorkload("table, fast", 20, (64, 64, 64), "relu", 128),
    TableWorkload("table, shallow", 20, (32,), "silu", 256),
    TableWorkload("table, large", 20, (128, 128, 128), "relu", 256),
    TableWorkload("table, wide", 500, (96, 96), "silu", 256),
]


def table_row(workload: TableWorkload, rounds: int) -> list[object]:
    """Only the layers' products count as arithmetic."""
    rng, embedding = np.random.default_rng(0), Embedding((BINS,) * workload.numbers, LEVELS, 0)
    widths = embedding.width, *workload.hidden, 1
    architecture = Architecture(widths, workload.activation, "logistic", True, embedding)
    parameters = {
        name: np.float32(name.startswith(("scales", "gains")))
        + rng.standard_normal(shape, np.float32) * shape[0] ** -0.5
        for name, shape in architecture.shapes().items()
    }
    optimiser = Optimiser("adam", 0.9, 0.95, uses_dropout=True)
    engine = Engine(Network(architecture, parameters), Objective("log_loss"), optimiser)
    size = ROWS, workload.numbers
    x = np.c_[rng.normal(size=size), rng.uniform(0, BINS, size), rng.integers(0, LEVELS, (ROWS, 5))]
    rows, order = Rows.of(x, rng.integers(2, size=ROWS), dtype=np.float32), rng.permutation(ROWS)
    with threadpool_limits(1):
        limit = blas_gflops("float32")
    flops = 2 * sum(a * b for a, b in itertools.pairwise(widths))
    cells: list[object] = [workload.name, "-".join(map(str, widths)), workload.batch]
    for products, job in (
        (3, lambda: engine.train(rows, order, workload.batch, SCHEDULE)),
        (1, lambda: engine.predict(rows, np.arange(ROWS))),
    ):
        job()  # compiles or loads the kernel
        row_seconds = statistics.median(seconds(job) for _ in range(rounds)) / ROWS
        share = products * flops / row_seconds / 1e9 / limit
        cells += [f"{1e6 * row_seconds:.3g}", f"{share:.0%} of {limit:.0f} GFLOP/s"]
    return cells


def print_tables(names: list[str], rounds: int) -> None:
    """The named workloads, or all."""
    if not (workloads := [w for w in TABLE_WORKLOADS if not names or w.name in names]):
        return
    share = "Share of BLAS rate"
    times = "Training, µs a row", share, "Predicting, µs a row", share
    print_header(["Workload, on one thread", "Network", "Batch", *times])
    for workload in workloads:
        print_row(table_row(workload, rounds))
