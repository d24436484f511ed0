"""Real files, as their publishers distribute them."""

import json
from pathlib import Path

import numpy as np
import pytest

from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_batches, read_cells
from briskmlp._table.inference import infer_schema
from briskmlp._table.table import Table
from tests.files.cases import read_table

FOLDER = Path(__file__).parents[3] / "shared" / "raw"
INDEX = json.loads((FOLDER / "index.json").read_bytes()) if FOLDER.is_dir() else []

pytestmark = [
    pytest.mark.skipif(not INDEX, reason="the published files are not beside the repository"),
    pytest.mark.filterwarnings("error", "ignore:Column .Sample Number. is named like"),
]


@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry["file"])
def test_published_file(entry):
    path = FOLDER / entry["file"]
    if path.suffix == ".xlsx":
        pytest.importorskip("python_calamine")
    sentinel = {"-200"}.intersection(entry["format"].get("missing_markers", ()))
    table = read_table(path, ReadOptions(na_values=sentinel))
    assert [n.text for n in table.notes if n.warning and "identifier" not in n.text] == []
    assert table.frame.shape == (entry["rows"], entry["columns"])
    if entry["format"]["header"]:
        assert table.frame.columns == entry["column_names"]
    raw = read_cells(path, ReadOptions(na_values=sentinel)).raw
    schema = infer_schema(raw)
    columns = schema.columns
    for name, cells, column in zip(entry["column_names"], table.frame, columns, strict=True):
        assert cells.null_count() == entry["missing_by_column"].get(name, 0), name
        if name not in entry["numeric_looking_codes_or_ids"]:
            assert (column.kind == "numeric") == (name in entry["numeric_columns"]), name

    # Prediction reads the same values, in batches and with no flags.
    batches = read_batches(path, columns=columns, batch_bytes=100_000)
    again = Table.joined([schema.read(batch.raw) for batch in batches])
    assert np.array_equal(again.row_hashes(), schema.read(raw).row_hashes())
