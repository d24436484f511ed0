"""The figures of docs/scaling.md: python -m benchmarks.scaling stream|workers|interval|parts."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from .common import machine, print_header, print_row

PART_ROWS = 250_000
TEST_ROWS = 200_000


def table(rows: int, seed: int) -> pl.DataFrame:
    """24 numbers, 6 categories and a class that depends on them in smooth and sharp ways."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(12345)
    x = rng.normal(size=(rows, 24))
    z = np.tanh(x[:, :16] @ fixed.normal(0, 0.4, (16, 12))) @ fixed.normal(size=12)
    z += x[:, 16] * x[:, 17] + np.sin(3 * x[:, 18]) + 1.5 * (x[:, 19] > 0.3) * (x[:, 0] < 0)
    columns = {f"n{i}": x[:, i].round(4) for i in range(24)}
    for i, levels in enumerate((2, 3, 5, 12, 50, 400)):
        codes = rng.integers(levels, size=rows)
        z += fixed.normal(0, 0.5, levels)[codes]
        columns[f"c{i}"] = pl.Series([f"v{level}" for level in range(levels)]).gather(codes)
    columns["n1"] = pl.Series(np.where(rng.random(rows) < 0.05, np.nan, x[:, 1]), nan_to_null=True)
    return pl.DataFrame(columns | {"y": (z + rng.logistic(size=rows) / 2 > 0).astype(np.int8)})


def write_sorted(folder: Path, rows: int) -> Path:
    """A folder of Parquet files in which all of one class comes before the other."""
    data = folder / f"rows-{rows}"
    if not data.exists():
        data.mkdir()
        for index, start in enumerate(range(0, rows, PART_ROWS)):
            for (label,), part in table(min(PART_ROWS, rows - start), index + 1).group_by("y"):
                part.write_parquet(data / f"class-{label}-part-{index}.parquet")
    return data


def write_test(folder: Path) -> Path:
    table(TEST_ROWS, 0).write_parquet(path := folder / "test.parquet")
    return path


def train(data: Path, test: Path, preset: str, *flags: str) -> tuple[float, float, dict]:
    """Seconds, peak resident megabytes and metrics of one whole command."""
    code = "import sys; from briskmlp._cli.main import main; sys.exit(main())"
    arguments = ["train", data, "--target=y", "--test", test, "--preset", preset, "--json", *flags]
    started = time.perf_counter()
    with tempfile.TemporaryFile() as said:
        command = [sys.executable, "-c", code, *arguments]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=said)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            said.seek(0)
            sys.exit(said.read().decode())
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - started, megabytes, json.loads(output)["metrics"]


def scores(metrics: dict) -> tuple[str, str]:
    return f"{1 - metrics['accuracy']:.2%}", f"{metrics['log_loss']:.4f}"


def in_another_process(function, *arguments):
    """A child starts with its parent's peak memory, so the parent must stay small."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def stream(options: argparse.Namespace, folder: Path) -> None:
    test = in_another_process(write_test, folder)
    train(test, test, "fast", "--time-limit=1")  # so that the kernels are compiled
    print_header(["Rows", "Mode", "Seconds", "Peak memory, MB", "Error", "Log loss"])
    for rows in options.rows or (1_000_000, 10_000_000):
        data = in_another_process(write_sorted, folder, rows)
        for mode in options.modes:
            flags = ["--stream"] if mode == "stream" else []
            seconds, megabytes, metrics = train(data, test, options.preset, *flags)
            print_row([f"{rows:,}", mode, f"{seconds:.1f}", f"{megabytes:,.0f}", *scores(metrics)])


@contextmanager
def cluster_of(workers: int):
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
        yield client


def fit_on(client, parts: list[pl.DataFrame], preset: str, **settings) -> tuple[float, object]:
    """Seconds for `fit`, on parts that the workers hold already, and the model."""
    import dask.dataframe as dd

    from briskmlp.distributed import DaskTabularClassifier

    frames = [part.to_pandas() for part in parts]
    frame = dd.from_delayed(client.scatter(frames, hash=False), meta=frames[0].head(0))
    model = DaskTabularClassifier(preset, client=client, **settings)
    started = time.perf_counter()
    model.fit(frame.drop(columns="y"), frame["y"])
    return time.perf_counter() - started, model


def tested(model) -> dict:
    from sklearn.metrics import log_loss

    test = table(TEST_ROWS, 0)
    chances, y = model.predict_proba(test.drop("y")), test["y"].to_numpy()
    return {"accuracy": (chances.argmax(axis=1) == y).mean(), "log_loss": log_loss(y, chances)}


def warm_up(client) -> None:
    """So that every process has done its imports and loaded its kernels."""
    fit_on(client, [table(600, seed) for seed in range(4)], "fast")


def even_parts(rows: int) -> list[pl.DataFrame]:
    return list(table(rows, 1).iter_slices(-(-rows // 8)))


def workers(options: argparse.Namespace, folder: Path) -> None:
    (rows,) = options.rows or (1_000_000,)
    print_header(["Workers", "Seconds", "Error", "Log loss"])
    for count in options.workers or (1, 2):
        with cluster_of(count) as client:
            warm_up(client)
            seconds, model = fit_on(client, even_parts(rows), options.preset)
        print_row([count, f"{seconds:.1f}", *scores(tested(model))])


def interval(options: argparse.Namespace, folder: Path) -> None:
    """`--workers` may exceed the cores; the errors then still hold, and the times do not."""
    from briskmlp.distributed import _workers

    (rows,) = options.rows or (1_000_000,)
    print_header(["Workers", "Interval, steps", "Seconds", "Error", "Log loss"])
    for count in options.workers or (2,):
        with cluster_of(count) as client:
            warm_up(client)
            for _workers.INTERVAL in options.intervals:
                seconds, model = fit_on(client, even_parts(rows), options.preset)
                print_row([count, _workers.INTERVAL, f"{seconds:.1f}", *scores(tested(model))])


def parts(options: argparse.Namespace, folder: Path) -> None:
    """Partitions that are uneven, empty or of one class, against one machine."""
    from briskmlp import TabularClassifier

    print_header(["Rows", "Workers", "Error", "Log loss"])
    for rows in options.rows or (20_000, 300_000):
        data = table(rows, 1).sort("y")
        alone = TabularClassifier(options.preset).fit(data.drop("y"), data["y"])
        print_row([f"{rows:,}", "in memory", *scores(tested(alone))])
        cuts = [int(share * rows) for share in (0, 0.001, 0.001, 0.3, 0.95, 1)]
        awkward = [data[start:end] for start, end in itertools.pairwise(cuts)]
        for count in options.workers or (2,):
            with cluster_of(count) as client:
                _, model = fit_on(client, awkward, options.preset)
            print_row([f"{rows:,}", count, *scores(tested(model))])


def main() -> None:
    tables = {function.__name__: function for function in (stream, workers, interval, parts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--modes", nargs="+", default=["memory", "stream"])
    parser.add_argument("--workers", type=int, nargs="+")
    parser.add_argument("--intervals", type=int, nargs="+", default=[30, 125, 500])
    parser.add_argument("--folder", type=Path, help="keep the generated files here")
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        tables[options.table](options, options.folder or Path(scratch))


if __name__ == "__main__":
    main()
