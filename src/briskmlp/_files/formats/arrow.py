"""Read Parquet and Arrow IPC (Feather), whose columns come with their Arrow types."""

import importlib.util
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import polars as pl

from ..._errors import InputError
from ..._messages import listing
from ..options import ReadContext, check_width
from ..sources import OpenFile

_BATCHES_PER_READ = 4  # each read decodes whole row groups, so small reads would repeat that work
_PROBE_ROWS = 1000
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")
_RANGE_INDEX = re.compile(r'"index_columns": ?\[(\{.*?\})\]')
_ZONE_SWITCH = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ZONE_LOCK = threading.Lock()
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_PERIOD_MONTHS = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_PERIOD_SECONDS = {"D": 86_400, "h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}


def read_parquet(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the rows in order, holding a few batches and a row group in memory."""

    def scan(path: Path) -> pl.LazyFrame:
        schema = pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_schema()
        kept = {name: dtype for name, dtype in schema.items() if not _is_wide_decimal(dtype)}
        table = _scan_parquet(path, kept)
        if wide := [name for name in schema if name not in kept]:
            table = _with_wide_decimals(table, path, wide, context)
            table = table.select(pl.selectors.by_name(list(schema), require_all=False))
        return _with_range_index(table, pl.read_parquet_metadata(path).get("pandas", ""))

    return _read(file, context, "Parquet", scan)


def _scan_parquet(path: Path, schema: dict[str, pl.DataType]) -> pl.LazyFrame:
    """Read Spark's INT96 stamps in microseconds, as nanoseconds reach only from 1677 to 2262."""
    scan = partial(
        pl.scan_parquet, path, glob=False, hive_partitioning=False, extra_columns="ignore"
    )
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
            coarser = {name: pl.Datetime("us", dtype.time_zone)}
            with suppress(pl.exceptions.SchemaError):  # Polars refuses unless it is INT96
                scan(schema=coarser).head(1).collect()
                schema = schema | coarser
    return scan(schema=schema)


def _is_wide_decimal(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > 38


def _with_wide_decimals(
    table: pl.LazyFrame, path: Path, names: list[str], context: ReadContext
) -> pl.LazyFrame:
    """Add decimal256 columns, which only PyArrow decodes, as floats or, if whole, as digits."""
    if importlib.util.find_spec("pyarrow") is None:
        text = f"Left out {listing(names)}: decimals of over 38 digits need `pip install pyarrow`."
        context.note("columns", text, warning=True)
        return table
    decimals = importlib.import_module("pyarrow.parquet").read_table(
        path, columns=names, partitioning=None
    )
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
    if (
        name is None
        or is_stale
        or _UNNAMED_INDEX.fullmatch(name := str(name))
        or name in table.collect_schema()
    ):
        return table
    label = pl.selectors.by_name(name).cast(pl.Int64) * labels.step + labels.start
    return table.with_row_index(name).with_columns(label)


def read_ipc(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the rows in order. A stream, unlike a file, has no index and is read whole."""

    def scan(path: Path) -> pl.LazyFrame:
        if file.head.startswith(b"ARROW1"):
            table = pl.scan_ipc(path, glob=False, hive_partitioning=False)
            return _with_range_index(table, file.head.decode("latin-1"))  # it holds the metadata
        return pl.read_ipc_stream(path).lazy()

    return _read(file, context, "Arrow IPC", scan)


def _read(
    file: OpenFile, context: ReadContext, kind: str, scan: Callable[[Path], pl.LazyFrame]
) -> Iterator[pl.DataFrame]:
    context.note("format", f"Format: {kind}.")
    with file.on_disk() as path:
        try:
            with _any_time_zone():
                table = scan(path)
                check_width(len(table.collect_schema()), file.name)
                total = table.select(pl.len()).collect().item()
                probe = _plain(table.head(_PROBE_ROWS).collect(), context)
            if total <= _PROBE_ROWS and probe.estimated_size() <= context.batch_bytes:
                file.share_read = 1.0
                yield probe
                return
            row_bytes = max(int(probe.estimated_size()) // max(probe.height, 1), 8 * probe.width, 1)
            rows, done = max(context.batch_bytes // row_bytes, 1), 0
            for start in range(0, total, rows * _BATCHES_PER_READ):
                with _any_time_zone():
                    batches = _plain(
                        table.slice(start, rows * _BATCHES_PER_READ).collect(), context
                    )
                for frame in batches.iter_slices(rows):
                    done += frame.height
                    file.share_read = done / total
                    yield frame
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{file.name} is a damaged or unfinished {kind} file, or has a column of a type "
                f"that cannot be read ({reason}). Write it again."
            ) from error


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
    """Without pandas' unnamed index, unless it is asked for, and in Polars' ordinary types."""
    wanted = {*context.keep, *(column.name for column in context.columns)}
    index = [
        name for name in frame.columns if _UNNAMED_INDEX.fullmatch(name) and name not in wanted
    ]
    if index:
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
