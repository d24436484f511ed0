"""Prediction, start-up, scaling, memory, threads and whole fits: `make bench-more`."""

import gzip
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.neural_network as theirs
from sklearn.model_selection import GridSearchCV

import briskmlp

from .common import machine, print_header, print_row, seconds
from .scaling import table

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
FIRST_FIT = """
import sys, time, warnings, numpy as np, briskmlp
warnings.simplefilter("ignore")
x = np.random.default_rng(0).normal(size=(200, 5))
model = getattr(briskmlp, sys.argv[1])(random_state=0)
times = [time.process_time()]
for _ in range(2):
    model.fit(x, x[:, 0] > 0)
    times.append(time.process_time())
print(2 * times[1] - times[0] - times[2])
"""
Lines = Iterator[tuple[str, str]]


def data(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(0).standard_normal((rows, 20), np.float32)
    return x, (x[:, 0] * x[:, 1] + x[:, 2] > 0).astype(int)


def medians(jobs: list[Callable[[], object]], rounds: int) -> list[float]:
    return list(np.median([[seconds(job) for job in jobs] for _ in range(rounds)], axis=0))


def peak_bytes(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def prediction() -> Lines:
    x, y = data(1_000_000)
    for name, method in ("MLPClassifier", "predict_proba"), ("MLPRegressor", "predict"):
        models = [
            getattr(library, name)(max_iter=1).fit(x[:999], y[:999])
            for library in (briskmlp, theirs)
        ]
        calls = [getattr(model, method) for model in models]
        ours, other = medians([lambda call=call: call(x[:1]) for call in calls], 2000)
        yield (
            f"{name}.{method}, one row",
            f"{ours * 1e6:.0f} µs, {ours / other:.2f} of scikit-learn's",
        )
        ours, other = medians([lambda call=call: (time.sleep(0.1), call(x)) for call in calls], 3)
        yield (
            "the same, a million rows",
            f"{ours - 0.1:.3f} s, {(other - 0.1) / (ours - 0.1):.1f}× faster",
        )
    ours, other = (peak_bytes(lambda call=call: call(x)) / 1e6 for call in calls)
    yield "memory for that", f"{ours:.0f} MB, against {other:.0f} MB"


def start_up() -> Lines:
    """The CPU time by which a process's first fit exceeds its second."""
    for name in "MLPClassifier", "TabularClassifier":
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"BRISKMLP_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
            command = [sys.executable, "-c", FIRST_FIT, name]
            cold, warm = (subprocess.check_output(command, env=environment) for _ in range(2))
        yield f"{name}, start-up", f"{float(cold):.2f} s compiling, {float(warm):.2f} s loading"


def scaling() -> Lines:
    small, large, ticks = data(100_000), data(1_000_000), []
    model = briskmlp.MLPClassifier(max_iter=3, tol=0, n_iter_no_change=np.inf, random_state=0)
    few, many = medians([lambda: model.fit(*small), lambda: model.fit(*large)], 5)
    yield "time for 1,000,000 rows over 100,000", f"{many / few:.1f}×"
    for order in "CF":
        x = np.asarray(large[0], order=order)
        extra = peak_bytes(lambda x=x: model.fit(x, large[1])) / x.nbytes
        yield f"memory to train, X in {order} order", f"{extra:.2f} of X"
    model.set_params(max_iter=200, n_jobs=1, callback=lambda _: ticks.append(time.perf_counter()))
    ratios = []
    for _ in range(7):
        model.fit(*data(20_000))
        epochs = np.diff(ticks[-200:])
        ratios.append(np.median(epochs[-10:]) / np.median(epochs[:10]))
    yield "epochs 191-200 over epochs 2-11", f"{np.median(ratios):.2f}"


def grid_search() -> Lines:
    x, y = data(10_000)

    def search(outer: int, inner: int | None) -> Callable[[], Any]:
        model = briskmlp.MLPClassifier((256, 256), max_iter=4, n_jobs=inner, random_state=0)
        grid = GridSearchCV(model, {"alpha": [0, 1e-3]}, cv=2, n_jobs=outer, refit=False)
        return lambda: grid.fit(x, y)

    os.environ["PYTHONWARNINGS"] = "ignore"
    search(2, None)()  # starts the workers
    automatic, by_hand, serial = medians([search(2, None), search(2, 1), search(1, 1)], 3)
    yield (
        "GridSearchCV(n_jobs=2)",
        f"{automatic:.2f} s; {by_hand:.2f} s with one thread a fit; {serial:.2f} s on one core",
    )


def fashion_mnist() -> Lines:
    if not FASHION.exists():
        yield "Fashion-MNIST", "skipped: install dataset-fashion-mnist, or set FASHION_MNIST"
        return

    def read(part: str) -> tuple[np.ndarray, np.ndarray]:
        images, labels = (
            np.frombuffer(
                gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes()),
                np.uint8,
                offset=skip,
            )
            for kind, skip in (("images-idx3", 16), ("labels-idx1", 8))
        )
        return images.reshape(-1, 784) / np.float32(255), labels

    train, test = read("train"), read("t10k")
    for name, library, options in (
        ("briskmlp", briskmlp, {}),
        ("briskmlp, bfloat16", briskmlp, {"precision": "bfloat16"}),
        ("scikit-learn", theirs, {}),
    ):
        model = library.MLPClassifier((256,), batch_size=128, random_state=0, **options)
        model.set_params(max_iter=1).fit(train[0][:500], train[1][:500])  # loads the kernels
        model.set_params(max_iter=10)
        took = seconds(lambda model=model: model.fit(*train))
        yield (
            f"Fashion-MNIST, 784-256-10, 10 epochs: {name}",
            f"{took:.1f} s, loss {model.loss_:.4f}, test accuracy {model.score(*test):.4f}",
        )


def tabular() -> Lines:
    def fit_seconds(rows: int, **settings: Any) -> float:
        frame, model = table(rows, 1), briskmlp.TabularClassifier(**settings)
        return seconds(lambda: model.fit(frame.drop("y"), frame["y"]))

    fit_seconds(100)  # loads the kernel
    for rows in 500, 1_000_000:
        yield f"TabularClassifier, {rows:,} rows by 30 columns", f"{fit_seconds(rows):.1f} s"
    for rows, limit in (20_000, 1), (200_000, 5), (1_000_000, 20):
        yield f"time_limit={limit}, {rows:,} rows", f"{fit_seconds(rows, time_limit=limit):.2f} s"


def main() -> None:
    warnings.simplefilter("ignore")
    print(machine())
    print_header(["What", "Measured"])
    for part in prediction, start_up, scaling, grid_search, fashion_mnist, tabular:
        if len(sys.argv) == 1 or part.__name__ in sys.argv:
            for line in part():
                print_row(line)


if __name__ == "__main__":
    main()
