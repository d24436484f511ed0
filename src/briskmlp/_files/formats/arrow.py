"""Read Parquet and Arrow IPC (Feather), whose columns come with their Arrow types."""

import importlib.util
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ..._errors import InputError
from ..._messages import listing
from ..options import ReadContext, check_width
from ..sources import OpenFile

_BATCHES_PER_READ = 4  # each read decodes whole row groups, so small reads would repeat that work
_PROBE_ROWS = 1000
_ONE_FILE: dict[str, Any] = {"glob": False, "hive_partitioning": False}
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")
_RANGE_INDEX = re.compile(r'"index_columns": ?\[(\{.*?\})\]')
_ZONE_SWITCH = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ZONE_LOCK = threading.Lock()
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_PERIOD_MONTHS = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_PERIOD_SECONDS = {"D": 86_400, "h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}


def read_arrow(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the rows of a Parquet or IPC file in order, holding a few batches in memory."""
    kind = "Parquet" if file.head.startswith(b"PAR") else "Arrow IPC"
    context.note("format", f"Format: {kind}.")
    with file.on_disk() as path:
        try:
            with _any_time_zone():
                table = _scan_parquet(path, context) if kind == "Parquet" else _scan_ipc(path, file)
                check_width(len(table.collect_schema()), file.name)
                total = table.select(pl.len()).collect().item()
                probe = table.head(_PROBE_ROWS).collect()
            row_bytes = max(int(probe.estimated_size()) // max(probe.height, 1), 8 * probe.width, 1)
            rows = max(context.batch_bytes // row_bytes, 1)
            for start in range(0, max(total, 1), rows * _BATCHES_PER_READ):
                with _any_time_zone():
                    read = _plain(table.slice(start, rows * _BATCHES_PER_READ).collect(), context)
                for offset in range(0, max(read.height, 1), rows):
                    file.share_read = min((start + offset + rows) / max(total, 1), 1.0)
                    yield read.slice(offset, rows)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{file.name} is a damaged or unfinished {kind} file, or has a column of a type "
                f"that cannot be read ({reason}). Write it again."
            ) from error


def _scan_ipc(path: Path, file: OpenFile) -> pl.LazyFrame:
    """Scan an IPC file. A stream has no index, and is read whole."""
    is_stream = not file.head.startswith(b"ARROW1")
    table = pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, **_ONE_FILE)
    return _with_range_index(table, file.head.decode("latin-1"))  # the metadata comes first


def _scan_parquet(path: Path, context: ReadContext) -> pl.LazyFrame:
    scan = partial(pl.scan_parquet, path, extra_columns="ignore", **_ONE_FILE)
    stored = scan().collect_schema()
    wide = [name for name, t in stored.items() if isinstance(t, pl.Decimal) and t.precision > 38]
    schema = {name: dtype for name, dtype in stored.items() if name not in wide}
    for name, dtype in stored.items():
        # Spark's INT96 stamps reach further than nanoseconds do. Polars refuses this for others.
        if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
            coarser = {name: pl.Datetime("us", dtype.time_zone)}
            with suppress(pl.exceptions.SchemaError):
                scan(schema=coarser).head(1).collect()
                schema |= coarser
    table = scan(schema=schema)
    if wide:
        table = _with_wide_decimals(table, path, wide, context)
        table = table.select(pl.selectors.by_name(list(stored), require_all=False))
    return _with_range_index(table, pl.read_parquet_metadata(path).get("pandas", ""))


def _with_wide_decimals(
    table: pl.LazyFrame, path: Path, names: list[str], context: ReadContext
) -> pl.LazyFrame:
    """Add decimal256 columns, which only PyArrow decodes, as floats or, if whole, as digits."""
    if importlib.util.find_spec("pyarrow") is None:
        text = f"Left out {listing(names)}: decimals of over 38 digits need `pip install pyarrow`."
        context.note("columns", text, warning=True)
        return table
    parquet = importlib.import_module("pyarrow.parquet")
    decimals = parquet.read_table(path, columns=names, partitioning=None)
    columns = [pl.Series(name, decimals[name].cast("string"), pl.String) for name in names]
    columns = [c.cast(pl.Float64) if decimals[c.name].type.scale else c for c in columns]
    return pl.concat([table, pl.LazyFrame(columns)], how="horizontal")


def _with_range_index(table: pl.LazyFrame, pandas_metadata: str) -> pl.LazyFrame:
    """Add a named RangeIndex, of which pandas stores only the start and the step."""
    try:
        (index,) = map(json.loads, _RANGE_INDEX.findall(pandas_metadata)[:1])
        name, labels = index["name"], range(index["start"], index["stop"], index["step"])
    except (ValueError, TypeError, KeyError):
        return table
    is_stale = len(labels) != table.select(pl.len()).collect().item()  # the rows were cut since
    is_named = name is not None and not _UNNAMED_INDEX.fullmatch(name := str(name))
    if is_stale or not is_named or name in table.collect_schema():
        return table
    label = pl.selectors.by_name(name).cast(pl.Int64) * labels.step + labels.start
    return table.with_row_index(name).with_columns(label)


@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Polars panics at a zone such as +05:45, which Arrow allows, unless this variable is set."""
    with _ZONE_LOCK:
        was_set = _ZONE_SWITCH in os.environ
        os.environ.setdefault(_ZONE_SWITCH, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[_ZONE_SWITCH]


def _plain(frame: pl.DataFrame, context: ReadContext) -> pl.DataFrame:
    """The frame in Polars' ordinary types, less pandas' unnamed index unless that is wanted."""
    wanted = {*context.keep, *(column.name for column in context.columns)}
    if index := [n for n in filter(_UNNAMED_INDEX.fullmatch, frame.columns) if n not in wanted]:
        context.note("columns", f"Skipped the index that pandas stored: {listing(index)}.")
    return pl.DataFrame([_ordinary(column) for column in frame if column.name not in index])


def _ordinary(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    if not isinstance(dtype, pl.BaseExtension):
        return column.cast(pl.Float32) if dtype == pl.Float16 else column
    stored, name = column.ext.storage(), dtype.ext_name()
    if name == "pandas.period":
        return _period_starts(stored, json.loads(dtype.ext_metadata() or "")["freq"])
    if name == "pandas.interval":  # as pandas prints it
        closed = json.loads(dtype.ext_metadata() or "")["closed"]
        opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
        left, right = (_ordinary(end).cast(pl.String) for end in stored.struct.unnest())
        return (opening + left + ", " + right + closing).alias(column.name)
    return stored != 0 if name == "arrow.bool8" else _ordinary(stored)


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """The start of each period. pandas counts them from 1970; rare frequencies stay counts."""
    unit, _, last = frequency.lstrip("0123456789").partition("-")
    if unit in _PERIOD_MONTHS:
        months = pl.first() * _PERIOD_MONTHS[unit] + _MONTHS.index(last or "DEC") - 11
        start = pl.datetime(1970 + months // 12, months % 12 + 1, 1)
        return ordinals.to_frame().select(start).to_series().alias(ordinals.name)
    if unit == "W":
        ordinals, unit = 7 * ordinals - 10 + _WEEKDAYS.index(last or "SUN"), "D"
    if unit in _PERIOD_SECONDS:
        return (ordinals * (_PERIOD_SECONDS[unit] * 10**6)).cast(pl.Datetime("us"))
    return ordinals
