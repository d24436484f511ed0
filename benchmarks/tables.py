"""The tabular estimators' time and memory beside LightGBM and CatBoost: `make bench-tables`.

Every model has its default settings, and is fitted in a new process on a made-up frame. Extra
memory is the peak during the fit, less what the process held before it. That needs Linux.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import briskmlp

from .common import machine, print_header, print_row

BATCH_ROWS, WARMING_ROWS, SPARE_MEGABYTES = 20_000, 200, 100
MODELS = "fast", "default", "lightgbm", "catboost"


class Case(NamedTuple):
    rows: int
    wanted: float  # of the default preset's time over CatBoost's
    numbers: int = 20
    levels: tuple[int, ...] = (3, 8, 20, 50, 200)
    classifies: bool = True


CASES = {
    "small": Case(2_000, 0.5),
    "medium": Case(30_000, 0.2),
    "large": Case(300_000, 0.1),
    "regression": Case(30_000, 0.2, classifies=False),
    "wide": Case(10_000, 0.5, numbers=500),
    "narrow": Case(200_000, 0.1, numbers=5, levels=(10, 20, 30, 50, 200)),
    "million": Case(1_000_000, 0.1),
}


class Measured(NamedTuple):
    fit: float  # seconds
    row: float  # seconds, in a batch
    extra: float  # MB
    data: float  # MB
    loss: float  # on new rows


def made_up_table(case: Case, rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The signal has a product, a ratio, a wave, levels and pairs of levels, whatever the seed."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0)
    x = rng.normal(size=(case.numbers, rows))
    codes = [rng.integers(count, size=rows) for count in case.levels]
    z = x[0] * x[1] + x[2] / (1 + np.abs(x[3])) + np.sin(2 * x[4])
    z += effects.normal(size=case.numbers) @ x / np.sqrt(case.numbers)
    z += effects.normal(size=case.levels[-1])[codes[-1]]
    z += effects.normal(size=case.levels[1:3])[codes[1], codes[2]] + rng.logistic(size=rows)
    columns: dict[str, Any] = {f"number_{at}": values for at, values in enumerate(x)}
    for at, (own, count) in enumerate(zip(codes, case.levels, strict=True)):
        columns[f"kind_{at}"] = pd.Categorical.from_codes(own, [f"level {n}" for n in range(count)])
    return pd.DataFrame(columns), (z > 0).astype(int) if case.classifies else z


def estimator(name: str, case: Case, threads: int) -> Any:
    if name == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMClassifier if case.classifies else LGBMRegressor)(n_jobs=threads, verbose=-1)
    if name == "catboost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kinds = [f"kind_{at}" for at in range(len(case.levels))]
        return (CatBoostClassifier if case.classifies else CatBoostRegressor)(
            cat_features=kinds, thread_count=threads, verbose=False, allow_writing_files=False
        )
    kind = briskmlp.TabularClassifier if case.classifies else briskmlp.TabularRegressor
    return kind(preset=name, n_jobs=threads, random_state=0)


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1000


def timed(job: Callable[[], object], clock: Callable[[], float], turns: int) -> float:
    """The median seconds of a job, which is not repeated once it has taken five in all."""
    times: list[float] = []
    while len(times) < turns and sum(times) < 5:
        started = clock()
        job()
        times.append(clock() - started)
    return float(np.median(times))


def measure(name: str, case: Case, threads: int, cpu_time: bool) -> Measured:
    clock = time.process_time if cpu_time else time.perf_counter
    (X, y), (X_new, y_new) = made_up_table(case, case.rows, 1), made_up_table(case, BATCH_ROWS, 2)
    model = estimator(name, case, threads)
    # A first fit loads the library's code. A peer does not need all its trees for that.
    warming = estimator("fast" if name == "default" else name, case, threads)
    warming.set_params(**{"iterations": 2} if name == "catboost" else {})
    warming.fit(X[:WARMING_ROWS], y[:WARMING_ROWS])
    with threadpool_limits(threads):
        Path("/proc/self/clear_refs").write_text("5")  # the peak counts from here
        before, fit = megabytes("VmRSS"), timed(lambda: model.fit(X, y), clock, 1)
        extra = megabytes("VmHWM") - before
        fit = timed(lambda: model.fit(X, y), clock, 5) if fit < 1 else fit
        predict = model.predict_proba if case.classifies else model.predict
        predict = partial(predict, X_new, **{"thread_count": threads} if name == "catboost" else {})
        loss = (log_loss if case.classifies else root_mean_squared_error)(y_new, predict())
        row = timed(predict, clock, 5) / BATCH_ROWS
    return Measured(fit, row, extra, X.memory_usage(deep=True).sum() / 1e6, loss)


def at_most(value: float, wanted: float, unit: str = "×", digits: int = 2) -> str:
    return f"{value:,.{digits}f}{unit} ({wanted:,.{digits}f}{', missed' * bool(value > wanted)})"


def comparisons(case: Case, found: dict[str, Measured]) -> list[str]:
    """A row of the summary, with a dash where a model was left out."""
    fast, default, lightgbm, catboost = map(found.get, MODELS)
    return [
        at_most(fast.fit / lightgbm.fit, 1) if fast and lightgbm else "-",
        at_most(default.fit / catboost.fit, case.wanted) if default and catboost else "-",
        at_most(default.row / catboost.row, 1.5) if default and catboost else "-",
        at_most(default.extra, 2 * default.data + SPARE_MEGABYTES, " MB", 0) if default else "-",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--threads", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not quiet")
    parser.add_argument("--avx2", action="store_true", help="keep OPENBLAS_CORETYPE")
    options = parser.parse_args()
    print(f"{machine()}; threads: {options.threads}; {'CPU' if options.cpu_time else 'wall'} time")
    print_header(["Table", "Data", "Model", "Fit", "A row in a batch", "Extra memory", "Loss"])
    results: dict[str, dict[str, Measured]] = {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for table in options.cases:
            case = CASES[table]
            for name in options.models:
                own = pool.submit(measure, name, case, options.threads, options.cpu_time).result()
                results.setdefault(table, {})[name] = own
                data = f"{case.rows:,} × {case.numbers + len(case.levels)}, {own.data:,.1f} MB"
                costs = f"{own.fit:.2f} s", f"{1e6 * own.row:.2f} µs", f"{own.extra:,.0f} MB"
                print_row([table, data, name, *costs, f"{own.loss:.4f}"])
    ratios = "Fit, fast over LightGBM", "Fit, default over CatBoost", "Batch, default over CatBoost"
    print_header(["Measured (wanted)", *ratios, "Extra memory, default"])
    for table, found in results.items():
        print_row([table, *comparisons(CASES[table], found)])


if __name__ == "__main__":
    main()
