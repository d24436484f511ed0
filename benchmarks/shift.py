"""Later rows, new groups and several targets: `make bench-shift SHIFT=folder`.

The folder holds NAME.parquet files with a column `is_test`, an index.json that gives each one's
kind, task, time and group, and peers.csv with recorded errors.
"""

import argparse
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

PEERS = ("linear", "lightgbm", "catboost")
WANTED = {"temporal and grouped": 0.96, "several targets": 0.88}


def entry_of(folder: Path, table: str) -> dict[str, Any]:
    return next(e for e in json.loads((folder / "index.json").read_text()) if e["name"] == table)


def rows_of(folder: Path, entry: dict[str, Any], split: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and the test rows. Splits above 0 are within the training rows, for choices."""
    rows = pd.read_parquet(folder / f"{entry['name']}.parquet")
    is_test = rows.pop("is_test").to_numpy()
    if split:
        rows, rng = rows[~is_test], np.random.default_rng(split)
        if entry["time"]:
            is_test = rows[entry["time"]].rank(pct=True).to_numpy() > 0.75
        else:
            units = (
                pd.factorize(rows[entry["group"]])[0] if entry["group"] else np.arange(len(rows))
            )
            is_test = rng.permutation(units.max() + 1)[units] < 0.3 * (units.max() + 1)
    return rows[~is_test], rows[is_test]


def error_of(model: Any, rows: pd.DataFrame, y: pd.DataFrame, spread: Any = 1) -> float:
    """RMSE or log loss. With several targets, the mean over them, of RMSE over `spread`."""
    if not hasattr(model, "predict_proba"):
        errors = model.predict(rows).reshape(y.shape) - y.to_numpy()
        return float(np.mean(np.sqrt(np.mean(errors**2, axis=0)) / spread))
    chances = model.predict_proba(rows)
    if y.shape[1] > 1:
        of_truth = np.where(
            y.to_numpy() == [own[1] for own in model.classes_], chances, 1 - chances
        )
    else:
        of_truth = (chances * (y.to_numpy() == model.classes_)).sum(axis=1)
    return float(-np.log(of_truth.clip(1e-7)).mean())


def run(folder: Path, table: str, split: int, preset: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    entry = entry_of(folder, table)
    train, test = rows_of(folder, entry, split)
    targets = [name for name in train if name.startswith("target")]
    ranges = entry["task"] == "regression" and len(targets) == 1
    if entry["task"] == "regression":
        model: Any = briskmlp.TabularRegressor(preset, intervals=ranges, n_jobs=1)
    else:
        model = briskmlp.TabularClassifier(preset, n_jobs=1)
    started, y = time.process_time(), train[targets].squeeze(axis=1)
    model.fit(train.drop(columns=targets), y, time=entry["time"], groups=entry["group"])
    result = {
        "table": table,
        "split": split,
        "preset": preset,
        "cpu_s": time.process_time() - started,
    }
    spread = test[targets].std(ddof=0).to_numpy() if entry["kind"] == "multitarget" else 1
    result |= {"error": error_of(model, test, test[targets], spread), "coverage": np.nan}
    if ranges:
        result["coverage"] = test.target.between(*model.predict_interval(test, 0.9).T).mean()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--split", type=int, default=0, help="above 0: within the training rows")
    parser.add_argument("--processes", type=int, default=1, help="fits at a time, one thread each")
    parser.add_argument("--results", type=Path, help="a CSV of runs, to add to and to resume from")
    options = parser.parse_args()
    folder = options.folder
    kinds = {e["name"]: e["kind"] for e in json.loads((folder / "index.json").read_text())}
    jobs = [(table, options.split, options.preset) for table in options.tables or kinds]
    keys = ["table", "split", "preset"]
    runs = run_missing(run, folder, jobs, keys, options.results, options.processes)
    peers = pd.read_csv(folder / "peers.csv").query("method in @PEERS")
    best = runs.table.map(peers.groupby("table").error.min())
    runs["ratio"] = np.nan if options.split else runs.error / best
    print(machine())
    print_header(["Table", "Error", "Over the best peer's", "90% interval covers", "CPU s"])
    for row in runs.itertuples():
        covered = f"{row.coverage:.1%}" if row.coverage == row.coverage else ""
        print_row([row.table, f"{row.error:.5g}", f"{row.ratio:.3f}", covered, f"{row.cpu_s:.1f}"])
    has_several = runs.table.map(kinds).str.startswith("multi")
    for (name, wanted), own in zip(WANTED.items(), (~has_several, has_several), strict=True):
        if own.any() and not options.split:
            score = np.exp(np.log(runs.ratio[own].clip(2 / 3, 3 / 2)).mean())
            print(f"Score, {name}: {score:.3f} (wanted {wanted})")


if __name__ == "__main__":
    main()
