"""One column of NumPy, pandas, Arrow or Polars as cells. None of those libraries is imported."""

import functools
import os
import sys
import threading
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from . import zones
from .cells import FEW_ROWS, Cells, Objects, Typed

_FEWEST_FOR_POLARS = 2000  # rows; below this, Python is as quick as a query
_EXACT_INTEGERS = 2**53
_PROBE_SECONDS = 3.0
_forked_with_polars = False


def from_column(values: Any) -> Cells:
    """The cells of any one-dimensional container."""
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and hasattr(values, "array"):
        return from_pandas(values)
    if library == "polars":
        return from_polars(values)
    if library == "pyarrow":
        return from_arrow(values)
    if isinstance(values, list | tuple | range):
        return Objects.of(list(values))
    return from_numpy(np.asanyarray(values))


def from_numpy(values: Array) -> Cells:
    """The cells of an array of any dtype, byte order and stride."""
    if values.ndim != 1:
        return Objects(list(values))
    if isinstance(values, np.ma.MaskedArray):
        return _with_gaps(np.asarray(values.data), np.ma.getmaskarray(values))
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "c":
        raise InputError("Complex data not supported: give the real and imaginary parts a column.")
    if kind in "fiub":
        dtype = f"{kind}{size}" if kind != "f" else "f4" if size <= 4 else "f8"
        return Typed(values.astype(dtype, copy=False))
    if kind in "Mm":
        return Typed(values.astype(f"{kind}8[us]"))
    return Objects.of(values.tolist())


def _with_gaps(filled: Array, missing: Array) -> Cells:
    cells = from_numpy(filled)
    if not missing.any():
        return cells
    if filled.dtype.kind == "f" or (
        filled.dtype.kind in "iu" and np.abs(filled[~missing]).max(initial=0) < _EXACT_INTEGERS
    ):
        return from_numpy(np.where(missing, np.nan, filled))
    objects = cells.objects()
    codes = objects.per_row(np.arange(len(objects.values)))
    return _coded(objects.values, np.where(missing, -1, codes))


def _coded(values: list[Any], codes: Array, declared: bool = False) -> Objects:
    """Cells from distinct values and their codes, of which -1 is a missing value."""
    return Objects([None, *values], codes.astype(np.int32) + 1, declared)[:]


def from_pandas(column: Any) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(column.to_numpy())
    array = column.array
    if dtype.name == "category":
        codes = array.codes
        if len(codes) <= FEW_ROWS:
            return Objects([None if c < 0 else dtype.categories[c] for c in codes], declared=True)
        levels = from_pandas(dtype.categories).objects()
        return _coded(levels.to_array().tolist(), codes, declared=True)
    if getattr(dtype, "tz", None) is not None:
        return Typed(np.asarray(array.tz_convert(None), "M8[us]"), zones.name_of(dtype.tz))
    if dtype.name.startswith("period"):
        return from_numpy(np.asarray(array.to_timestamp()))
    if getattr(dtype, "storage", None) == "pyarrow":
        return from_arrow(array.__arrow_array__())
    if dtype.name.startswith("Sparse"):
        return from_numpy(np.asarray(array))
    if dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _with_gaps(filled, np.asarray(array.isna()))
    return Objects.of(column.tolist())


def from_arrow(column: Any) -> Cells:
    types, kind = sys.modules["pyarrow"].types, column.type
    if types.is_dictionary(kind):
        levels = from_arrow(column.cast(kind.value_type)).objects()
        return Objects(levels.values, levels.codes, declared=True)
    if types.is_integer(kind) and column.null_count:
        return _with_gaps(np.asarray(column.fill_null(0)), np.asarray(column.is_null()))
    if types.is_timestamp(kind):
        return Typed(np.asarray(column).astype("M8[us]"), zones.name_of(kind.tz) if kind.tz else "")
    numeric = (types.is_integer, types.is_floating, types.is_date, types.is_duration)
    lists = (types.is_list, types.is_large_list, types.is_fixed_size_list)
    if any(test(kind) for test in (*numeric, types.is_boolean, *lists)):
        return from_numpy(np.asarray(column))
    if (types.is_string(kind) or types.is_large_string(kind)) and len(column) > FEW_ROWS:
        coded = column.dictionary_encode()
        coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
        return _coded(coded.dictionary.to_pylist(), np.asarray(coded.indices.fill_null(-1)))
    return Objects.of(column.to_pylist())


def from_polars(series: Any) -> Cells:
    """The cells of a Polars series. Only long text takes a query, and never after a fork."""
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        declared = dtype != polars.String
        if len(series) >= _FEWEST_FOR_POLARS and not polars_may_hang():
            return _PolarsText(series.cast(polars.String), declared)
        objects = Objects.of(series.to_list())
        return Objects(objects.values, objects.codes, declared)
    if dtype == polars.Datetime:
        zone = zones.name_of(dtype.time_zone) if dtype.time_zone else ""
        return Typed(series.to_numpy().astype("M8[us]"), zone)
    if dtype.is_integer() and dtype not in (polars.Int128, polars.UInt128):
        values = series.to_numpy()
        if values.dtype.kind == "f":  # it has gaps
            values = values.astype(np.float64) if values.itemsize < 8 else values
            if (np.abs(values) >= _EXACT_INTEGERS).any():
                return Objects(series.to_list())
        return from_numpy(values)
    if dtype.is_float() or dtype in (polars.Boolean, polars.Date, polars.Duration):
        return from_numpy(series.to_numpy())
    if dtype in (polars.List, polars.Array) and not polars_may_hang():
        return Objects(list(series.to_numpy()))  # arrays take far less memory than lists
    return Objects.of(series.to_list())


class _PolarsText(Objects):
    """Text that stays in Polars until its distinct values are needed: for numbers, never."""

    def __init__(self, series: Any, declared: bool) -> None:
        self._series, self.declared = series, declared

    @functools.cached_property
    def _coded(self) -> Objects:
        distinct = self._series.drop_nulls().unique(maintain_order=True)
        codes = self._series.cast(sys.modules["polars"].Enum(distinct)).to_physical()
        return _coded(distinct.to_list(), codes.cast(int).fill_null(-1).to_numpy())

    values = property(lambda self: self._coded.values)  # type: ignore[assignment]
    codes = property(lambda self: self._coded.codes)  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, rows: Array | slice) -> Objects:
        return _PolarsText(self._series[rows], self.declared)

    def sample(self, size: int = 300) -> list[Any]:
        present = self._series.drop_nulls()
        step = max(1, len(present) // (20 * size))
        spread = present.gather_every(step).unique(maintain_order=True)
        return spread.gather_every(max(1, len(spread) // size)).to_list()

    def bulk_floats(self, pattern: str, decimal: str) -> Array | None:
        text = self._series if decimal == "." else self._series.str.replace(",", ".", literal=True)
        floats = text.cast(float, strict=False).to_numpy()
        return np.where(self._series.str.contains(pattern).fill_null(False), floats, np.nan)


def _after_fork() -> None:
    global _forked_with_polars
    _forked_with_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def polars_may_hang() -> bool:
    """Whether this process is a fork, in which a query could wait for Polars' lost threads."""
    # The fork may have come before this module was imported, so ask `multiprocessing` too.
    mp = sys.modules.get("multiprocessing")
    is_child = mp is not None and mp.parent_process() is not None
    return _forked_with_polars or (is_child and mp.get_start_method(True) == "fork")  # type: ignore[union-attr]


def require_polars(what: str) -> None:
    """Refuse a step that needs Polars, in a forked process where that would hang."""
    if polars_may_hang() and not _polars_answers(os.getpid()):
        raise InputError(
            f"{what} needs Polars, which hangs in a process that was forked after using it. Start "
            'processes with multiprocessing\'s "spawn" method, or do this step before the fork.'
        )


@functools.cache
def _polars_answers(process: int) -> bool:
    def query() -> None:
        sys.modules["polars"].read_csv(b"a\n1\n").lazy().sort("a").collect()

    probe = threading.Thread(target=query, daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return not probe.is_alive()
