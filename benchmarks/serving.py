"""What serving a default tabular model costs, beside CatBoost: `make bench-serving`.

Everything runs on one thread. The contenders take turns, so that a slow spell hits all alike.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from threadpoolctl import threadpool_limits

import briskmlp
from briskmlp._messages import counted

from .common import machine, print_header, print_row
from .tables import at_most

TRAINING_ROWS, BATCH_ROWS, RECORDS = 10_000, 100_000, 250
WANTED_RECORD, WANTED_BATCH = 0.7, 1.5  # of CatBoost's time
SWEPT_ROWS = 20_000  # in a batch
Job = tuple[Callable[[Any], object], Sequence[Any]]  # a call, and the inputs for one turn

# What a new process runs. Its arguments are the models' folder and one record as JSON.
STARTS = {
    "lightgbm": "import lightgbm",
    "predictor": "import briskmlp\n"
    "briskmlp.load_predictor(f'{folder}/default.mlp').predict_proba(record)",
    "estimator": "import briskmlp\nbriskmlp.load(f'{folder}/default.mlp').predict_proba([record])",
    "onnx": "import numpy as np, onnxruntime\n"
    "onnxruntime.InferenceSession(f'{folder}/default.onnx').run(None, "
    "{k: np.array([[v]], object if isinstance(v, str) else float) for k, v in record.items()})",
}


def made_up_table(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """12 numbers, two with gaps, and 8 categories. The signal has ratios and pairs of levels."""
    rng = np.random.default_rng(0)
    columns = {f"amount_{i}": rng.lognormal(3, 0.7, rows).round(2) for i in range(8)}
    columns |= {f"count_{i}": rng.poisson(3**i, rows) for i in range(4)}
    codes = [rng.integers(levels, size=rows) for levels in (2, 3, 4, 6, 10, 15, 40, 200)]
    columns |= {f"kind_{i}": np.char.add("level ", own.astype(str)) for i, own in enumerate(codes)}
    X = pd.DataFrame(columns)
    z = 1.5 * np.log(X.amount_0 / X.amount_1) + np.sin((X.amount_2 - X.amount_3) / 8)
    z += rng.normal(size=200)[codes[7]] + rng.normal(size=(10, 15))[codes[4], codes[5]]
    z += (X.count_2 - 9) / 3 * (codes[0] - 0.5)
    for name in "amount_6", "amount_7":
        X.loc[rng.random(rows) < 0.05, name] = np.nan
    return X, (z + rng.logistic(size=rows) > 0).to_numpy()


def fit_models(folder: Path, X: pd.DataFrame, y: np.ndarray) -> None:
    categories = X.select_dtypes(exclude="number").columns.tolist()
    peer = CatBoostClassifier(cat_features=categories, verbose=False, allow_writing_files=False)
    if not (folder / "catboost.cbm").exists():
        peer.fit(X, y).save_model(folder / "catboost.cbm")
    model = briskmlp.TabularClassifier().fit(X, y)
    briskmlp.save(model.distill(X), folder / "distilled.mlp")
    briskmlp.to_onnx(model, folder / "default.onnx")
    briskmlp.save(model, folder / "default.mlp")


def timed(jobs: dict[str, Job], turns: int) -> dict[str, np.ndarray]:
    """The seconds of every call, but for each job's first."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for call, inputs in jobs.values():
        call(inputs[0])
    for _ in range(turns):
        for name, (call, inputs) in jobs.items():
            for given in inputs:
                started = time.perf_counter()
                call(given)
                times[name].append(time.perf_counter() - started)
    return {name: np.array(own) for name, own in times.items()}


def onnx_call(path: Path) -> Callable[[Any], object]:
    """It takes a record or a frame."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    types = {i.name: object if "string" in i.type else float for i in session.get_inputs()}
    return lambda X: session.run(
        None, {name: np.array(X[name], kind).reshape(-1, 1) for name, kind in types.items()}
    )


def new_process(code: str, folder: Path, record: dict[str, Any]) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    opening = "import json, sys\nfolder, record = sys.argv[1], json.loads(sys.argv[2])"
    closing = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], flush=True)"
    command = [sys.executable, "-c", f"{opening}\n{code}\n{closing}", folder, json.dumps(record)]
    started, one_thread = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=one_thread) as process:
        kilobytes = int(process.stdout.readline())
        return time.perf_counter() - started, kilobytes / 1000


def spread(times: np.ndarray, unit: str, factor: float) -> str:
    median, slow = np.quantile(times * factor, [0.5, 0.99])
    digits = 0 if median > 20 else 2
    return f"{median:,.{digits}f} {unit}" + f" ({slow:,.{digits}f})" * (len(times) >= 100)


def compare(name: str, own: Any, peer: Any, unit: str, factor: float, wanted: float = 0) -> None:
    ratio = np.median(own) / np.median(peer)
    verdict = f"{wanted:g}×{', missed' * bool(ratio > wanted)}" if wanted else ""
    print_row(
        [name, spread(own, unit, factor), spread(peer, unit, factor), f"{ratio:.2f}×", verdict]
    )


def measure(folder: Path, X: pd.DataFrame, turns: int) -> None:
    peer = CatBoostClassifier().load_model(folder / "catboost.cbm")
    paths = folder / "default.mlp", folder / "distilled.mlp"
    model, small_model = (briskmlp.load(path).set_params(n_jobs=1) for path in paths)
    predictor, small_predictor = map(briskmlp.load_predictor, paths)
    for name, each in ("Default", model), ("Distilled", small_model):
        print(
            f"{name}: {counted(each.n_networks_, 'network')}, {weights_of(each):,} weights, "
            f"{len(each._model.ensemble.encoder.numbers)} numbers after deriving"
        )

    def catboost(given: Any) -> object:
        return peer.predict_proba(given, thread_count=1)

    onnx = onnx_call(folder / "default.onnx")
    records = json.loads(X[:RECORDS].to_json(orient="records"))
    rows = [X[row : row + 1] for row in range(RECORDS)]
    jobs: dict[str, Job] = {
        "peer": (catboost, X[:RECORDS].to_numpy().tolist()),
        "record": (predictor.predict_proba, records),
        "small record": (small_predictor.predict_proba, records),
        "onnx": (onnx, records),
        "peer row": (catboost, rows),
        "row": (model.predict_proba, rows),
    }
    one = timed(jobs, turns)
    # Category columns are the form that CatBoost reads fastest.
    batch = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    calls = {"peer": catboost, "small": small_model.predict_proba}
    calls |= {"small predictor": small_predictor.predict_proba}
    many = timed({name: (call, [batch]) for name, call in calls.items()}, turns)
    calls = {"estimator": model.predict_proba, "predictor": predictor.predict_proba, "onnx": onnx}
    full = timed({name: (call, [batch[: len(X) // 10]]) for name, call in calls.items()}, 3)
    many |= {name: 10 * times for name, times in full.items()}
    starts = {name: [] for name in STARTS}
    for _ in range(3):
        for name, code in STARTS.items():
            starts[name].append(new_process(code, folder, records[0]))
    waits = {name: np.array(found)[:, 0] for name, found in starts.items()}

    print_header(["Median (99th percentile)", "briskmlp", "Peer", "Ratio", "Wanted"])
    micro, per_row = ("µs", 1e6), ("µs a row", 1e6 / len(X))
    compare("One record, predictor", one["record"], one["peer"], *micro, WANTED_RECORD)
    compare("One record, predictor, distilled", one["small record"], one["peer"], *micro)
    compare("One record, ONNX Runtime", one["onnx"], one["peer"], *micro)
    compare("One pandas row, estimator", one["row"], one["peer row"], *micro, 1)
    compare("Batch, estimator, distilled", many["small"], many["peer"], *per_row, 1)
    compare("Batch, predictor, distilled", many["small predictor"], many["peer"], *per_row, 1)
    compare("Batch, estimator", many["estimator"], many["peer"], *per_row, WANTED_BATCH)
    compare("Batch, predictor", many["predictor"], many["peer"], *per_row)
    compare("Batch, ONNX Runtime", many["onnx"], many["peer"], *per_row)
    compare("New process, predictor", waits["predictor"], waits["lightgbm"], "s", 1, 0.3)
    compare("New process, ONNX Runtime", waits["onnx"], waits["lightgbm"], "s", 1)
    compare("New process, estimator", waits["estimator"], waits["lightgbm"], "s", 1)
    print("\nPeak memory:", ", ".join(f"{n} {found[-1][1]:.0f} MB" for n, found in starts.items()))


def table_in(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """A file's shuffled rows and their targets, with words as CatBoost needs them."""
    X = pd.read_parquet(path).drop(columns="fold", errors="ignore").sample(frac=1, random_state=0)
    y, words = X.pop("target").to_numpy(), X.select_dtypes(exclude="number").columns
    X[words] = X[words].astype(str).fillna("")
    return X, y


def sweep(tables: Path, folder: Path, turns: int) -> None:
    """Time one record and a batch on each table that a folder's index.json lists."""
    print(machine())
    print_header(
        ["Table", "Weights", "One record", "Peer", "Ratio", "A row in a batch", "Peer", "Ratio"]
    )
    for entry in json.loads((tables / "index.json").read_text()):
        X, y = table_in(tables / f"{entry['name']}.parquet")
        own, theirs = (folder / f"{entry['name']}.{suffix}" for suffix in ("mlp", "cbm"))
        words, classifies = X.select_dtypes(exclude="number").columns, entry["task"] != "regression"
        peer = (CatBoostClassifier if classifies else CatBoostRegressor)(
            cat_features=words.tolist(), verbose=False, allow_writing_files=False
        )
        if not theirs.exists():
            peer.fit(X, y).save_model(theirs)
        if not own.exists():
            kind = briskmlp.TabularClassifier if classifies else briskmlp.TabularRegressor
            briskmlp.save(kind(random_state=0).fit(X, y), own)
        if not turns:
            continue
        model = briskmlp.load(own).set_params(n_jobs=1)
        estimator, predictor, catboost = (
            getattr(each, "predict_proba" if classifies else "predict")
            for each in (model, briskmlp.load_predictor(own), peer.load_model(theirs))
        )
        catboost, some = partial(catboost, thread_count=1), X[:RECORDS]
        batch = X.sample(SWEPT_ROWS, replace=True, random_state=0)
        batch = batch.astype(dict.fromkeys(words, "category"))
        records, lists = json.loads(some.to_json(orient="records")), some.to_numpy().tolist()
        with threadpool_limits(1):
            one = timed({"own": (predictor, records), "peer": (catboost, lists)}, turns)
            many = timed({"own": (estimator, [batch]), "peer": (catboost, [batch])}, min(turns, 3))
        cells = [entry["name"], f"{weights_of(model):,}"]
        for times, rows, wanted in (one, 1, WANTED_RECORD), (many, SWEPT_ROWS, WANTED_BATCH):
            ours, peers = (1e6 / rows * np.median(each) for each in times.values())
            cells += [f"{ours:,.1f} µs", f"{peers:,.1f} µs", at_most(ours / peers, wanted)]
        print_row(cells)


def weights_of(model: Any) -> int:
    return sum(w.size for network in model._model.ensemble.networks for w in network.weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, help="a Parquet file with a column 'target'")
    parser.add_argument("--tables", type=Path, help="a folder of such files, with an index.json")
    parser.add_argument("--models", type=Path, help="a folder that keeps the fitted models")
    parser.add_argument("--turns", type=int, default=8, help="0 only fits the models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (folder := options.models or Path(scratch)).mkdir(exist_ok=True)
        if options.tables:
            sweep(options.tables, folder, options.turns)
            return
        if options.table:
            X, y = table_in(options.table)
            batch = X.sample(BATCH_ROWS, replace=True, random_state=0)
        else:
            X, y = made_up_table(TRAINING_ROWS + BATCH_ROWS)
            batch = X[TRAINING_ROWS:]
        if not (folder / "default.mlp").exists():
            fit_models(folder, X[:TRAINING_ROWS], y[:TRAINING_ROWS])
        if options.turns:
            print(machine())
            with threadpool_limits(1):
                measure(folder, batch, options.turns)


if __name__ == "__main__":
    main()
