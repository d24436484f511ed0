"""Write predictions a batch at a time: CSV, JSON Lines or Parquet."""

import gzip
import io
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from .._atomic import replacing
from .._errors import DataWarning, InputError
from .._messages import inert
from .series import as_text

Write = Callable[[pl.DataFrame], None]

_FORMS = {".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_FORMS |= dict.fromkeys((".parquet", ".parq", ".pq"), "parquet")
_NOT_WRITTEN = re.compile(r"\.(xlsx?|ods|arff|json|feather|zip|bz2|xz|zst)")
_GROUP_ROWS, _GROUP_CELLS = 2**17, 2**22  # a Parquet row group is held in memory whole
# What a spreadsheet would run as a formula. A signed number, or a sign alone, is harmless.
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_HARMLESS = r"^\s*[+-]+\s*$|^\s*[+-]?[0-9.,]+([eE][+-]?[0-9]+)?%?\s*$"


def form_of(path: str | None, as_json: bool) -> str:
    """The form of output that a file's name and --json ask for: csv, tsv, jsonl or parquet."""
    name = (path or "").lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    form = _FORMS.get(suffix, "csv")
    if as_json and form != "parquet":
        return "jsonl"
    if _NOT_WRITTEN.fullmatch(suffix) or (form == "parquet" and name.endswith(".gz")):
        raise InputError(
            f"-o: {path} is of a kind that is not written. Use .csv, .jsonl or .parquet."
        )
    return form


@contextmanager
def opened(path: str | None, form: str) -> Iterator[Write]:
    """A writer to `path`, which appears only once complete, or else to standard output."""
    if path is None:
        sys.stdout.flush()
        yield _text_writer(sys.stdout.buffer, form)
        return
    with replacing(path) as scratch, ExitStack() as stack:
        if form == "parquet":
            folder = Path(path).resolve().parent if scratch.is_file() else None
            yield stack.enter_context(_parquet_writer(scratch, folder))
            return
        file: Any = stack.enter_context(scratch.open("wb"))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
        yield _text_writer(file, form)


def _text_writer(file: Any, form: str) -> Write:
    is_first = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal is_first
        text = io.BytesIO()
        if form == "jsonl":
            frame.write_ndjson(text)
        else:
            cells = pl.DataFrame([_inert(series) for series in frame])
            cells.write_csv(text, include_header=is_first, separator="\t" if form == "tsv" else ",")
        is_first = False
        shown = text.getvalue()
        file.write(inert(shown.decode(), keep="\t").encode() if file.isatty() else shown)

    return write


def _inert(series: pl.Series) -> pl.Series:
    """Text that would start a formula gets a leading apostrophe."""
    if re.search(_FORMULA, series.name) and not re.search(_HARMLESS, series.name):
        series = series.alias("'" + series.name)
    if series.dtype.is_numeric() or series.dtype in (pl.Date, pl.Datetime, pl.Time):
        return series
    text = as_text(series)
    active = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    if not active.any():
        return text
    warnings.warn(
        "Text that a spreadsheet would run as a formula was written with a leading apostrophe. "
        "Parquet and JSON Lines keep it as it is.",
        DataWarning,
        stacklevel=2,
    )
    return ("'" + text).zip_with(active, text).alias(series.name)


@contextmanager
def _parquet_writer(path: Path, folder: Path | None) -> Iterator[Write]:
    """Polars cannot append to Parquet, so batches wait in a file with no name, in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as spool:
        sizes: list[int] = []
        empty: list[pl.DataFrame] = []

        def write(frame: pl.DataFrame) -> None:
            frame.write_parquet(content := io.BytesIO(), compression="lz4")
            sizes.append(spool.write(content.getvalue()))
            empty[:] = [pl.concat([*empty, frame.clear()], how="vertical_relaxed")]

        def batches(*_: Any) -> Iterator[pl.DataFrame]:
            spool.seek(0)
            for size in sizes:
                yield pl.read_parquet(spool.read(size)).cast(empty[0].schema)

        yield write
        with path.open("wb") as file:
            register_io_source(batches, schema=empty[0].schema).sink_parquet(
                file, row_group_size=min(_GROUP_ROWS, _GROUP_CELLS // empty[0].width + 1)
            )
