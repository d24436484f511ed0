"""Text columns against LightGBM on TF-IDF components: `make bench-text SPECIAL=folder`.

The folder is as for the accuracy suite, whose splits and errors are used, and its index.json gives
each table's `text_columns`. docs/text.md describes the peer.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from .accuracy import pooled
from .accuracy_models import PRESETS, run_missing
from .common import machine, print_header, print_row

PEER, WANTED = "lightgbm", 0.93
COMPONENTS = 64
LONG_TEXT = 30  # characters on average


def tables_in(folder: Path) -> dict[str, dict[str, Any]]:
    index = json.loads((folder / "index.json").read_text())
    return {table["name"]: table for table in index if table.get("text_columns")}


def as_values(column: pd.Series) -> pd.Series:
    """Numbers and dates that are held as text become numbers, as briskmlp reads them too."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    days = (pd.to_datetime(text, errors="coerce") - pd.Timestamp("1970-01-01")).dt.days
    parsed = (values for values in (numbers, days) if values.count() >= 0.9 * text.count())
    return next(parsed, text.astype("category"))


def with_components(x: pd.DataFrame, texts: list[str], train: np.ndarray, seed: int) -> Any:
    parts = [as_values(x[name]) for name in x if name not in texts]
    for name in texts:
        text = x[name].astype("string").fillna("")
        is_long = text.str.len().mean() > LONG_TEXT
        analyzer, lengths = ("word", (1, 2)) if is_long else ("char_wb", (3, 4))
        encoder = make_pipeline(
            TfidfVectorizer(analyzer=analyzer, ngram_range=lengths, min_df=2, sublinear_tf=True),
            TruncatedSVD(COMPONENTS, random_state=seed),
        )
        parts.append(pd.DataFrame(encoder.fit(text.iloc[train]).transform(text)))
    return pd.concat(parts, axis=1, ignore_index=True)


def fitted_peer(x: pd.DataFrame, y: np.ndarray, regression: bool, seed: int) -> Any:
    """The rows are in random order, and the first tenth decide when to stop."""
    import lightgbm

    estimator = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
    model = estimator(
        n_estimators=3000, learning_rate=0.05, n_jobs=1, random_state=seed, verbose=-1
    )
    held, stop = len(x) // 10, lightgbm.early_stopping(50, verbose=False)
    return model.fit(x[held:], y[held:], eval_set=[(x[:held], y[:held])], callbacks=[stop])


def run(folder: Path, table: str, seed: int, name: str) -> dict[str, Any]:
    from briskmlp import TabularClassifier, TabularRegressor

    warnings.simplefilter("ignore")
    entry, x = tables_in(folder)[table], pd.read_parquet(folder / f"{table}.parquet")
    y, texts, regression = (
        x.pop("target").to_numpy(),
        entry["text_columns"],
        entry["task"] == "regression",
    )
    test, train = np.split(np.random.RandomState(seed).permutation(len(x)), [len(x) // 4])
    started = time.process_time()
    if name == PEER:
        x = with_components(x, texts, train, seed)
        model = fitted_peer(x.iloc[train], y[train], regression, seed)
    else:
        estimator = TabularRegressor if regression else TabularClassifier
        model = estimator(name, text=texts, n_jobs=1, random_state=seed)
        model.fit(x.iloc[train], y[train])
    seconds = time.process_time() - started
    predicted, y = model.predict(x.iloc[test]), y[test]
    error = (
        np.sqrt(np.mean((predicted - y) ** 2)) / y.std() if regression else np.mean(predicted != y)
    )
    return {"table": table, "seed": seed, "peer": name, "fit_cpu_s": seconds, "error": error}


def report(runs: pd.DataFrame) -> None:
    errors, seconds = (runs.pivot_table(each, "table", "peer") for each in ("error", "fit_cpu_s"))
    print_header(["Error", *errors.columns])
    for table, row in errors.iterrows():
        print_row([table, *(f"{error:.4f}" for error in row)])
    print_row(["CPU s", *(f"{total:.0f}" for total in seconds.sum())])
    if PEER in errors:
        ratios = errors.apply(pooled) / pooled(errors[PEER])
        print_row(["Score over the peer's", *(f"{ratio:.3f}" for ratio in ratios)])
        if "default" in ratios:
            verdict = "met" if ratios["default"] <= WANTED else "missed"
            print(f"\nWanted of the default preset: {WANTED}, {verdict}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--models", nargs="*", choices=[*PRESETS, PEER], default=["fast", "default", PEER]
    )
    parser.add_argument("--first-seed", type=int, default=0, help="for fresh splits")
    parser.add_argument("--processes", type=int, default=1, help="fits at a time, one thread each")
    parser.add_argument("--results", type=Path, help="a CSV of runs, to add to and to resume from")
    options = parser.parse_args()
    jobs = [
        (table, options.first_seed + seed, name)
        for table, entry in tables_in(options.folder).items()
        for seed in range(3 if entry["rows"] < 5000 else 1)
        for name in options.models
    ]
    keys = ["table", "seed", "peer"]
    runs = run_missing(run, options.folder, jobs, keys, options.results, options.processes)
    print(machine())
    report(runs)


if __name__ == "__main__":
    main()
