"""The presets on tables of TabArena, ranked among its published results: `make bench-accuracy`.

The folder holds NAME.parquet files with the columns `target` and `fold`, an index.json that lists
each one's name, task and categorical columns, and published.csv with every method's error on
fold 0. docs/accuracy.md gives the protocol.
"""

import argparse
import itertools
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from .accuracy_models import MODELS, PRESETS, run_missing
from .common import FIGURES, machine, print_header, print_row

WANTED = {"fast": (32, 1.010), "default": (17, 0.952), "best": (14, 0.940)}  # rank, score
YARDSTICK = "CatBoost (default)"
UNSCORED = "polish_bankruptcy"  # one derived column cuts its error fivefold, swamping the rest
PRETRAINED = ("AutoGluon 1.5 (extreme, 4h)", "TabPFN-3 (default)")
SHOWN = (
    *PRETRAINED,
    "RealMLP (tuned + ensemble)",
    "TabM (tuned + ensemble)",
    "CatBoost (tuned + ensemble)",
    YARDSTICK,
    "LightGBM (default)",
)


def run(folder: Path, table: str, preset: str, seed: int) -> dict[str, Any]:
    """Fit one preset to folds 1 and 2 of one table, and measure its error on fold 0."""
    warnings.simplefilter("ignore")
    entry = next(entry for entry in read_index(folder) if entry["name"] == table)
    x = pd.read_parquet(folder / f"{table}.parquet")
    x = x.astype(dict.fromkeys(entry["categorical"], "category"))
    y, is_test = x.pop("target").to_numpy(), x.pop("fold").to_numpy() == 0
    model, x = MODELS[preset](x, entry["task"] == "regression", seed)
    started = time.process_time()
    model.fit(x[~is_test], y[~is_test])
    seconds = time.process_time() - started
    x, y = x[is_test], y[is_test]
    if entry["task"] == "regression":
        error = np.sqrt(np.mean((model.predict(x) - y) ** 2))
    elif entry["task"] == "binary":
        error = 1 - roc_auc_score(y == model.classes_[1], model.predict_proba(x)[:, 1])
    else:
        error = log_loss(y, model.predict_proba(x), labels=model.classes_)
    return {"table": table, "method": preset, "seed": seed, "error": error, "train_s": seconds}


def read_index(folder: Path) -> list[dict[str, Any]]:
    return list(json.loads((folder / "index.json").read_text()))


def standing(runs: pd.DataFrame, published: pd.DataFrame) -> pd.Series:
    """One method's tables, and its mean rank, score and seconds over those and its seeds."""
    own = runs.set_index("table")
    peers = published[published.method != runs.method.iloc[0]]
    errors = peers.pivot_table("error", "table", "method").loc[own.index]
    ahead = errors.lt(own.error, axis=0).sum(axis=1) + errors.eq(own.error, axis=0).sum(axis=1) / 2
    yardstick = published[published.method == YARDSTICK].set_index("table").error
    ratios = (own.error / yardstick).dropna().drop(UNSCORED, errors="ignore")
    score = np.exp(np.log(ratios).mean())
    seconds = own.train_s.groupby("table").mean()
    return pd.Series(
        {"tables": len(seconds), "rank": 1 + ahead.mean(), "score": score, "seconds": seconds.sum()}
    )


def verdict(preset: str, runs: pd.DataFrame, earlier: pd.DataFrame, published: pd.DataFrame) -> str:
    """The preset beside what is wanted. It may take no more CPU time than its `earlier` runs."""
    before = earlier[(earlier.method == preset) & earlier.table.isin(runs.table)]
    own, (rank, score) = standing(runs, published), WANTED[preset]
    checks = [(f"rank {rank:.1f}", own["rank"] <= rank), (f"score {score:.3f}", own.score <= score)]
    if own.tables < published.table.nunique():
        checks = []  # they are for the whole arena
    if before.table.nunique() == own.tables:
        ratio = own.seconds / standing(before, published).seconds
        checks.append((f"CPU 1× (took {ratio:.2f}×)", ratio <= 1))
    return "; ".join(f"{wanted}: {'met' if is_met else 'missed'}" for wanted, is_met in checks)


def report(runs: pd.DataFrame, earlier: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    methods = dict(
        list(pd.concat([runs, published[published.method.isin(SHOWN)]]).groupby("method"))
    )
    summary = pd.DataFrame({name: standing(own, published) for name, own in methods.items()}).T
    print_header(["Method", "Tables", "Rank", "Score", "Training seconds", "Wanted"])
    for name, (tables, rank, score, seconds) in summary.sort_values("rank").iterrows():
        wanted = verdict(str(name), methods[name], earlier, published) if name in PRESETS else ""
        print_row([name, f"{tables:.0f}", f"{rank:.1f}", f"{score:.3f}", f"{seconds:,.0f}", wanted])
    print_header(["Table", "Preset", "Error", "Rank", "Over CatBoost's default", "CPU seconds"])
    yardstick = published[published.method == YARDSTICK].set_index("table").error
    for (table, preset), own in runs.groupby(["table", "method"]):
        error, (_, rank, _, seconds) = own.error.mean(), standing(own, published)
        ratio = error / yardstick[table]
        print_row([table, preset, f"{error:.4f}", f"{rank:.0f}", f"{ratio:.3f}", f"{seconds:.1f}"])
    return summary


def draw(summary: pd.DataFrame) -> None:
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    summary = summary[summary.tables == summary.tables.max()]
    ours = summary[summary.index.isin(PRESETS)].sort_values("seconds")
    ax.plot(ours.seconds, ours["rank"], color="#0072B2")
    for name, row in summary.iterrows():
        colour = "#0072B2" if name in PRESETS else "#B34700" if name in PRETRAINED else "#555555"
        label = f"briskmlp {name}" if name in PRESETS else str(name)
        if name in PRETRAINED:
            label = f"{label.partition(' (')[0]}, pretrained, GPU"
        ax.plot(row.seconds, row["rank"], "o", color=colour)
        ax.annotate(
            label,
            (row.seconds, row["rank"]),
            (0, 7),
            textcoords="offset points",
            ha={"default": "right", "best": "left"}.get(str(name), "center"),  # these lie close
            color=colour,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0},
        )
    ax.set(xscale="log", xlabel="Training seconds for all tables", ylabel="Mean rank (1 is best)")
    ax.margins(0.2, 0.1)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title("Rank on TabArena against training time", loc="left", weight="bold")
    figure.savefig(FIGURES / "accuracy.png", dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="*", choices=PRESETS, default=PRESETS)
    parser.add_argument("--tables", nargs="*", help="only these")
    parser.add_argument("--seeds", type=int, default=3, help="fits of each table and preset")
    parser.add_argument("--processes", type=int, default=1, help="fits at a time, one thread each")
    parser.add_argument("--results", type=Path, help="a CSV of runs, to add to and to resume from")
    parser.add_argument("--earlier", type=Path, help="the --results of the release to compare with")
    parser.add_argument("--chart", action="store_true", help="redraw docs/figures/accuracy.png")
    options = parser.parse_args()
    folder = options.folder
    tables = [entry["name"] for entry in read_index(folder)]
    jobs = list(itertools.product(options.tables or tables, options.models, range(options.seeds)))
    keys = ["table", "method", "seed"]
    runs = run_missing(run, folder, jobs, keys, options.results, options.processes)
    earlier = pd.read_csv(options.earlier) if options.earlier else runs[:0]
    print(machine())
    published = pd.read_csv(folder / "published.csv")
    summary = report(runs, earlier, published[published.table.isin(tables)])
    if options.chart:
        draw(summary)


if __name__ == "__main__":
    main()
