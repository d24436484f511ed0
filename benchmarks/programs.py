"""Whole programs in float64, beside scikit-learn: `make bench`.

The two libraries take turns in one process, with kernels compiled, and medians are reported.
Each program has a neighbour of other sizes and options, so that nothing is tuned to one case.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import sklearn.neural_network
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize, scale

import briskmlp

from .common import against, machine, print_header, print_row, seconds

Data = tuple[Any, Any]
FIRST_RUN_WANTED = 3
README_EXAMPLE = """
from {module} import MLPClassifier
from sklearn.datasets import load_digits

pixels, digits = load_digits(return_X_y=True)
print(MLPClassifier(random_state=0).fit(pixels / 16, digits).loss_)
"""


def classes(rows: int, columns: int, count: int) -> Data:
    return make_classification(
        rows, columns, n_informative=columns // 2, n_classes=count, random_state=0
    )


def numbers(rows: int, columns: int) -> Data:
    x, y = make_friedman1(rows, columns, noise=1.0, random_state=0)
    return scale(x), scale(y)


def digits() -> Data:
    x, y = load_digits(return_X_y=True)
    return x / 16, y


def documents(rows: int, columns: int, words: int, topics: int) -> Data:
    """TF-IDF of words drawn by Zipf's law, a third of them from the topic's own ranking."""
    rng = np.random.default_rng(0)
    y = rng.integers(topics, size=rows)
    ranks = (columns ** rng.random((rows, words))).astype(int)
    ranks[:, ::3] += 100 * y[:, None]
    places = np.repeat(np.arange(rows), words), rng.permutation(columns)[ranks.ravel() % columns]
    x = scipy.sparse.csr_matrix((np.ones(ranks.size), places), (rows, columns))
    return normalize(x.multiply(1 + np.log(rows / (1 + x.getnnz(axis=0)))).tocsr()), y


def estimator(library: ModuleType, y: Any, **options: Any) -> Any:
    kind = library.MLPRegressor if y.dtype.kind == "f" else library.MLPClassifier
    return kind(random_state=0, **options)


def fit(library: ModuleType, x: Any, y: Any, **options: Any) -> Any:
    return estimator(library, y, **options).fit(x, y)


def search(library: ModuleType, x: Any, y: Any, **options: Any) -> Any:
    pipeline = make_pipeline(StandardScaler(), estimator(library, y, **options))
    grid = {f"{pipeline.steps[-1][0]}__activation": ["relu", "tanh"]}
    return GridSearchCV(pipeline, grid, cv=3).fit(x, y).best_estimator_[-1]


def stream(library: ModuleType, x: Any, y: Any, rows: int, **options: Any) -> Any:
    model = estimator(library, y, **options)
    known = {} if y.dtype.kind == "f" else {"classes": np.unique(y)}
    for start in range(0, len(y), rows):
        model.partial_fit(x[start : start + rows], y[start : start + rows], **known)
    return model


class Program(NamedTuple):
    name: str
    data: Callable[[], Data]
    run: Callable[..., Any]  # returns the fitted MLP
    wanted: float
    tolerance: float = 1e-6  # on the final loss, as a share of it


STOPPING = partial(fit, early_stopping=True)
LBFGS = partial(fit, solver="lbfgs")
LBFGS_TOLERANCE = 0.25  # its line search magnifies rounding, so long runs part ways
PROGRAMS = [
    Program("grid search", partial(classes, 450, 30, 2), search, 6),
    Program(
        "near grid search",
        partial(numbers, 330, 12),
        partial(search, hidden_layer_sizes=(50, 30), alpha=0.01),
        6,
    ),
    Program("partial_fit", partial(classes, 9600, 20, 3), partial(stream, rows=32), 12),
    Program(
        "near partial_fit",
        partial(numbers, 12_000, 35),
        partial(stream, rows=40, hidden_layer_sizes=(64, 48), solver="sgd"),
        12,
    ),
    Program("early stopping", digits, partial(STOPPING, hidden_layer_sizes=(100, 100)), 4),
    Program(
        "near early stopping",
        partial(numbers, 1500, 40),
        partial(STOPPING, hidden_layer_sizes=(110, 90)),
        4,
    ),
    Program(
        "L-BFGS",
        partial(numbers, 400, 10),
        partial(LBFGS, hidden_layer_sizes=(20, 10), alpha=1.0),
        6,
        LBFGS_TOLERANCE,
    ),
    Program(
        "near L-BFGS",
        partial(classes, 550, 24, 3),
        partial(LBFGS, hidden_layer_sizes=(30, 16), activation="tanh", alpha=1.0),
        6,
        LBFGS_TOLERANCE,
    ),
    Program("sparse", partial(documents, 2000, 25_000, 90, 4), partial(fit, max_iter=3), 12),
    Program(
        "near sparse",
        partial(documents, 1700, 30_000, 60, 2),
        partial(fit, hidden_layer_sizes=(60,), max_iter=4),
        12,
    ),
]


def measure(program: Program, rounds: int) -> tuple[float, float, float]:
    """Our seconds, scikit-learn's, and the relative gap between the two final losses."""
    data, models = program.data(), {}
    times: dict[ModuleType, list[float]] = {briskmlp: [], sklearn.neural_network: []}

    def run(library: ModuleType) -> None:
        models[library] = program.run(library, *data)

    run(briskmlp)  # compiles or loads the kernel
    for _ in range(rounds):
        for library, taken in times.items():
            time.sleep(0.1)  # the last library's threads spin for a while
            taken.append(seconds(partial(run, library)))
    ours, theirs = map(statistics.median, times.values())
    return ours, theirs, abs(models[briskmlp].loss_ / models[sklearn.neural_network].loss_ - 1)


def first_run_seconds(module: str) -> float:
    """CPU time of the README's example, in a new process with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as cache:
        code = README_EXAMPLE.format(module=module) + "import time; print(time.process_time())"
        environment = os.environ | {"BRISKMLP_CACHE_DIR": cache}
        printed = subprocess.check_output([sys.executable, "-Wignore", "-c", code], env=environment)
    return float(printed.split()[-1])


def print_first_run(rounds: int) -> None:
    modules = "briskmlp", "sklearn.neural_network"
    runs = [[first_run_seconds(module) for module in modules] for _ in range(rounds)]
    ours, theirs = np.median(runs, axis=0)
    verdict = "" if ours <= FIRST_RUN_WANTED * theirs else ", missed"
    print(
        f"\nThe README's example from an empty cache: {ours:.1f} s of CPU time, "
        f"{ours / theirs:.2f}× scikit-learn's {theirs:.1f} s (at most {FIRST_RUN_WANTED}×{verdict})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="programs to run (default: all)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--first-run", action="store_true", help="also time a cold start")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(machine())
    print_header(
        ["Program", "briskmlp, ms", "scikit-learn, ms", "Over scikit-learn (wanted)", "Loss gap"]
    )
    unlike = []
    for program in PROGRAMS:
        if options.names and program.name not in options.names:
            continue
        ours, theirs, gap = measure(program, options.rounds)
        ratio = against(theirs / ours, program.wanted)
        print_row([program.name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.0f}", ratio, f"{gap:.0e}"])
        if not gap <= program.tolerance:
            unlike.append(program.name)
    if options.first_run:
        print_first_run(options.rounds)
    if unlike:
        raise SystemExit(f"The libraries did not reach the same model on: {', '.join(unlike)}")


if __name__ == "__main__":
    main()
