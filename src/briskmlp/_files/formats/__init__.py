"""One reader for each file format. Each yields frames of cells: text, or the format's own types."""

from .arff import read_arff
from .delimited.reader import read_delimited
from .excel import read_excel
from .jsonl import read_jsonl
from .parquet import read_parquet

READERS = {
    "delimited": read_delimited,
    "parquet": read_parquet,
    "excel": read_excel,
    "arff": read_arff,
    "jsonl": read_jsonl,
}
