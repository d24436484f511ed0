"""A file as `briskmlp.read_table` gives it, with the reader's notes."""

import warnings
from types import SimpleNamespace

from briskmlp._files.api import typed_frame
from briskmlp._files.options import Note
from briskmlp._files.reading import read_cells
from briskmlp._table.inference import infer_schema


def read_table(source, options=None):
    cells = read_cells(source, options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        infer_schema(cells.raw)
        frame = typed_frame(cells)
    guesses = [Note("values", str(warning.message), True) for warning in caught]
    return SimpleNamespace(frame=frame, notes=[*cells.notes, *guesses])
