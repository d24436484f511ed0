"""Read tables from files: CSV and its dialects, Parquet, Excel, ARFF and JSON Lines.

`sources` finds and opens files, one module for each format turns them into frames of cells, and
`values` gives the cells their types.
"""

from .options import Note, ReadOptions
from .reading import Table, read_batches, read_table
from .sources import list_files

__all__ = ["Note", "ReadOptions", "Table", "list_files", "read_batches", "read_table"]
