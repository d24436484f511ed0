"""Real files, as their publishers distribute them."""

import json
from pathlib import Path

import polars as pl
import pytest

from briskmlp._files import ReadOptions, read_batches, read_table
from briskmlp._table.conversion import typed_frame
from briskmlp._table.inference import infer_columns

FOLDER = Path(__file__).parents[4] / "shared" / "raw"
INDEX = json.loads((FOLDER / "index.json").read_bytes()) if FOLDER.is_dir() else []

pytestmark = [
    pytest.mark.skipif(not INDEX, reason="the published files are not beside the repository"),
    pytest.mark.filterwarnings("error"),
]


@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry["file"])
def test_published_file(entry):
    path = FOLDER / entry["file"]
    if path.suffix == ".xlsx":
        pytest.importorskip("fastexcel")
    sentinel = {"-200"}.intersection(entry["format"].get("missing_markers", ()))
    table = read_table(path, ReadOptions(na_values=sentinel))
    assert [note.text for note in table.notes if note.warning] == []
    assert table.frame.shape == (entry["rows"], entry["columns"])
    if entry["format"]["header"]:
        assert table.frame.columns == entry["column_names"]
    columns = table.with_spelling(infer_columns(table.frame))
    for name, cells, column in zip(entry["column_names"], table.frame, columns, strict=True):
        assert cells.null_count() == entry["missing_by_column"].get(name, 0), name
        if name not in entry["numeric_looking_codes_or_ids"]:
            assert (column.kind == "numeric") == (name in entry["numeric_columns"]), name

    # Prediction reads the same values, in batches and with no flags.
    batches = read_batches(path, columns=columns, batch_bytes=100_000)
    again = pl.concat(typed_frame(batch.frame, columns) for batch in batches)
    assert again.equals(typed_frame(table.frame, columns))
