"""The accuracy suite: `make bench-accuracy TABLES=folder`.

The folder holds NAME.parquet files with a column `target`, an index.json that lists each one's
name and task, and optionally peers.csv with recorded runs. docs/accuracy.md gives the protocol.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .accuracy_models import MODELS, PRESETS, run_missing
from .common import machine, print_header, print_row

WANTED = {"fast": (0.1370, 0.25), "default": (0.1290, 2.0), "best": (0.1260, 10.0)}  # score, CPU
YARDSTICK = "sklearn_mlp"
RECORDED = " (recorded)"


def run(folder: Path, table: str, seed: int, name: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    x = pd.read_parquet(folder / f"{table}.parquet")
    y = x.pop("target").to_numpy()
    test, train = np.split(np.random.RandomState(seed).permutation(len(x)), [len(x) // 4])
    index = json.loads((folder / "index.json").read_text())
    regression = any(entry["name"] == table and entry["task"] == "regression" for entry in index)
    if not regression:
        y = np.unique(y, return_inverse=True)[1]
    model, x = MODELS[name](x, regression, seed)
    started = time.process_time()
    model.fit(x.iloc[train], y[train])
    result = {
        "table": table,
        "seed": seed,
        "peer": name,
        "fit_cpu_s": time.process_time() - started,
    }
    predicted, y = np.ravel(model.predict(x.iloc[test])), y[test]
    if regression:
        return result | {"error": np.sqrt(np.mean((predicted - y) ** 2)) / y.std()}
    chance = (model.predict_proba(x.iloc[test]) * (np.asarray(model.classes_) == y[:, None])).sum(
        axis=1
    )
    return result | {
        "error": np.mean(predicted != y),
        "log_loss": -np.log(chance.clip(1e-7)).mean(),
    }


def pooled(values: pd.Series) -> float:
    return float(np.exp(np.log(values.dropna() + 0.01).mean()))


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    tables = runs.groupby(["peer", "table"])[["error", "log_loss", "fit_cpu_s"]].mean()
    rows = {
        peer: {
            "score": pooled(own.error),
            "classification": pooled(own.error[own.log_loss.notna()]),
            "regression": pooled(own.error[own.log_loss.isna()]),
            "log loss": pooled(own.log_loss),
            "CPU s": own.fit_cpu_s.sum(),
        }
        for peer, own in tables.groupby("peer")
    }
    return pd.DataFrame(rows).T


def with_recorded(runs: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Adds recorded runs of the peers that were not run now, with CPU time scaled to here."""
    if not (folder / "peers.csv").exists():
        return runs
    recorded = pd.read_csv(folder / "peers.csv").merge(runs[["table", "seed"]].drop_duplicates())
    here, there = (r.fit_cpu_s[r.peer == YARDSTICK].sum() for r in (runs, recorded))
    recorded = recorded[~recorded.peer.isin(runs.peer)]
    scale = here / there if here and there else 1.0
    return pd.concat(
        [
            runs,
            recorded.assign(peer=recorded.peer + RECORDED, fit_cpu_s=recorded.fit_cpu_s * scale),
        ]
    )


def report(runs: pd.DataFrame) -> None:
    summary = summarise(runs).sort_values("score")
    summary["CPU over scikit-learn's MLP"] = summary["CPU s"] / summary["CPU s"].get(
        YARDSTICK, np.nan
    )
    is_suite = any(name.endswith(RECORDED) for name in summary.index)  # the targets are for it
    print_header(["Model", *summary.columns, "Wanted"])
    for name, (*scores, cpu, ratio) in summary.iterrows():
        wanted = ""
        if name in WANTED and is_suite and YARDSTICK in summary.index:
            score, most = WANTED[str(name)]
            verdict = "met" if scores[0] <= score and ratio <= most else "missed"
            wanted = f"{score:.4f}, {most:g}×: {verdict}"
        print_row(
            [name, *(f"{score:.4f}" for score in scores), f"{cpu:.0f}", f"{ratio:.2f}", wanted]
        )
    errors = runs.pivot_table("error", "table", "peer")[summary.index]
    print_header(["Error", *errors.columns])
    for table, row in errors.iterrows():
        print_row([table, *(f"{error:.4f}" for error in row)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=[*PRESETS, YARDSTICK])
    parser.add_argument("--first-seed", type=int, default=0, help="for fresh splits")
    parser.add_argument("--processes", type=int, default=1, help="fits at a time, one thread each")
    parser.add_argument("--results", type=Path, help="a CSV of runs, to add to and to resume from")
    options = parser.parse_args()
    folder, keys = options.folder, ["table", "seed", "peer"]
    jobs = [
        (table["name"], options.first_seed + seed, name)
        for table in json.loads((folder / "index.json").read_text())
        for seed in range(
            3 if len(pd.read_parquet(folder / f"{table['name']}.parquet")) < 5000 else 1
        )
        for name in options.models
    ]
    runs = run_missing(run, folder, jobs, keys, options.results, options.processes)
    runs = runs.reindex(columns=[*keys, "fit_cpu_s", "error", "log_loss"])
    print(machine())
    report(runs if options.first_seed else with_recorded(runs, folder))


if __name__ == "__main__":
    main()
