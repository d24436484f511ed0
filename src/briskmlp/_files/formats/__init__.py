"""One reader for each file format. Each yields frames of cells: text, or the format's own types."""

from collections.abc import Callable, Iterator

import polars as pl

from ..options import ReadContext
from ..sources import OpenFile
from .arff import read_arff
from .arrow import read_arrow
from .delimited.reader import read_delimited
from .excel import read_excel
from .json import read_json, read_json_lines

#: By the name that `sources.format_of` gives.
READERS: dict[str, Callable[[OpenFile, ReadContext], Iterator[pl.DataFrame]]] = {
    "arff": read_arff,
    "arrow": read_arrow,
    "delimited": read_delimited,
    "excel": read_excel,
    "json": read_json,
    "jsonl": read_json_lines,
}
