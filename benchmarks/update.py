"""How near `update` comes to fitting again: `make bench-update TABLES=folder SHIFT=folder`.

Errors are the RMSE or the log loss, on a quarter of each table. A table with times is cut by time.
"""

import argparse
import copy
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import briskmlp

from .accuracy_models import run_missing
from .common import machine, print_header, print_row
from .shift import entry_of, error_of, rows_of

SMALL, UPDATES = 30, 10


def cut(folder: Path, entry: dict[str, Any]) -> tuple[pd.DataFrame, ...]:
    """The old, the new and the test rows. With times, the new are the latest of training."""
    if entry.get("time"):
        train, test = rows_of(folder, entry, 0)
        is_new = train[entry["time"]].rank(pct=True) > 0.75
        return train[~is_new], train[is_new], test
    rows = pd.read_parquet(folder / f"{entry['name']}.parquet").sample(frac=1, random_state=0)
    test, train = rows[: len(rows) // 4], rows[len(rows) // 4 :]
    old, new = train[: len(train) // 2], train[len(train) // 2 :]
    return old, new if entry["task"] == "regression" else new[new.target.isin(old.target)], test


def timed(method: Any, rows: pd.DataFrame, **options: Any) -> tuple[Any, float]:
    started = time.process_time()
    return method(
        rows.drop(columns="target"), rows.target, **options
    ), time.process_time() - started


def fitted(entry: dict[str, Any], rows: pd.DataFrame) -> tuple[Any, float]:
    is_regression = entry["task"] == "regression"
    model = (briskmlp.TabularRegressor if is_regression else briskmlp.TabularClassifier)(n_jobs=1)
    return timed(model.fit, rows, time=entry.get("time"))


def run(folder: Path, table: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    entry = entry_of(folder, table)
    old, new, test = cut(folder, entry)
    (first, _), (refit, refit_s) = fitted(entry, old), fitted(entry, pd.concat([old, new]))
    updated, update_s = timed(copy.deepcopy(first).update, new)
    models = {"old": first, "refit": refit, "updated": updated}
    if not entry.get("time"):
        models["small"] = timed(copy.deepcopy(first).update, new[:SMALL])[0]
        models["ten"] = copy.deepcopy(first)
        for rows in np.array_split(np.arange(min(len(new), SMALL * UPDATES)), UPDATES):
            timed(models["ten"].update, new.iloc[rows])
    errors = {name: error_of(model, test, test[["target"]]) for name, model in models.items()}
    return {"table": table, "time": update_s / refit_s, "small": np.nan, "ten": np.nan} | errors


def report(runs: pd.DataFrame) -> None:
    ratios = runs[["refit", "updated", "small", "ten"]].div(runs.old, axis=0).assign(time=runs.time)
    steps = ["Fitted again", "Updated", f"With {SMALL} rows", f"With {UPDATES} × {SMALL}"]
    print_header(["Error over the old model's", *steps, "Update's time over a fit's"])
    mean = np.exp(np.log(ratios).mean())
    for table, row in [*zip(runs.table, ratios.to_numpy(), strict=True), ("Geometric mean", mean)]:
        print_row([table, *(f"{ratio:.3f}" for ratio in row)])
    print(f"The update closes {np.log(mean.updated) / np.log(mean.refit):.0%} of the gap.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--processes", type=int, default=1, help="fits at a time, one thread each")
    parser.add_argument("--results", type=Path, help="a CSV of runs, to add to and to resume from")
    options = parser.parse_args()
    index = json.loads((options.folder / "index.json").read_text())
    tables = options.tables or [e["name"] for e in index if e.get("kind", "temporal") == "temporal"]
    jobs = [(table,) for table in tables]
    print(machine())
    report(run_missing(run, options.folder, jobs, ["table"], options.results, options.processes))


if __name__ == "__main__":
    main()
