"""Time loading a clean CSV file against Polars alone, and measure the memory of batched reading.

    python benchmarks/reading.py --megabytes 1000

The table has 30 columns: 18 floats (one with gaps), 6 integers, 4 categories, a date and a text
identifier. Each run is a fresh process, and the file is in the page cache.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from briskmlp._files.reading import read_batches, read_cells
from briskmlp._table.inference import infer_schema

PART_ROWS = 100_000


def make_part(index: int) -> pl.DataFrame:
    random = np.random.default_rng(index)
    rows = pl.int_range(index * PART_ROWS, (index + 1) * PART_ROWS, eager=True)
    columns = {"customer": "C" + rows.cast(pl.String)}
    columns["day"] = pl.Series(random.integers(18_000, 20_000, PART_ROWS)).cast(pl.Date)
    for levels in (2, 10, 100, 10_000):
        codes = pl.Series(random.integers(levels, size=PART_ROWS))
        columns[f"category_{levels}"] = "level_" + codes.cast(pl.String)
    for digits in range(1, 7):
        columns[f"integer_{digits}"] = pl.Series(random.integers(10**digits, size=PART_ROWS))
    for number in range(18):
        columns[f"float_{number}"] = pl.Series(random.normal(size=PART_ROWS).round(6))
    columns["float_17"].scatter(np.flatnonzero(random.random(PART_ROWS) < 0.05), None)
    return pl.DataFrame(columns)


def write_table(path: Path, megabytes: int, quoted: bool) -> int:
    parts = 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            style = "non_numeric" if quoted else "necessary"
            make_part(parts).write_csv(file, include_header=parts == 0, quote_style=style)
            parts += 1
    return parts * PART_ROWS


def polars_alone(path: Path) -> int:
    return pl.read_csv(path).height


def whole(path: Path) -> int:
    raw = read_cells(path).raw
    return infer_schema(raw).read(raw).height


def batches(path: Path) -> int:
    schema = infer_schema(next(read_batches(path)).raw)
    return sum(schema.read(batch.raw).height for batch in read_batches(path, None, schema.columns))


def measure(read: Callable[[Path], int], path: Path) -> tuple[float, float, int]:
    """Seconds, peak memory in MB, and rows."""
    start = time.perf_counter()
    rows = read(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (10**6 if sys.platform == "darwin" else 10**6 / 1024), rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quoted", action="store_true", help="quote all text, as R does")
    arguments = parser.parse_args()
    readers = {
        "polars.read_csv": polars_alone,
        "whole, with the schema": whole,
        "in batches": batches,
    }
    runs = {name: [] for name in readers}
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder, "table.csv")
        rows = fresh.submit(write_table, path, arguments.megabytes, arguments.quoted).result()
        print(f"{path.stat().st_size / 10**6:,.0f} MB, {rows:,} rows, Polars {pl.__version__}")
        for _ in range(arguments.repeats):
            for name, read in readers.items():
                seconds, peak, found = fresh.submit(measure, read, path).result()
                if found != rows:
                    raise SystemExit(f"{name} read {found:,} of {rows:,} rows")
                runs[name].append((seconds, peak))
    baseline = statistics.median(seconds for seconds, _ in runs["polars.read_csv"])
    for name, results in runs.items():
        seconds, peak = map(statistics.median, zip(*results, strict=True))
        print(f"{name:28} {seconds:6.2f} s  {seconds / baseline:4.2f}x  peak {peak:6,.0f} MB")


if __name__ == "__main__":
    main()
