import datetime as dt
import gzip
import io
import json
import sys
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from briskmlp._errors import InputError, MissingExtraError
from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_batches, read_cells
from tests.files.cases import read_table
from tests.tables import schema_of

ARFF = """% a comment
@RELATION r
@attribute 'the size' REAL
@attribute grade {1, 2, 'it\\'s, ok'}
@attribute day date "dd/MM/yyyy"
@data
1.5, 2, 03/04/2024 % trailing remark
?,'it\\'s, ok',?
{2 '05/04/2024'}
"""


def test_arff(write):
    frame = read_table(write(ARFF)).frame
    assert frame.columns == ["the size", "grade", "day"]
    assert frame.rows() == [
        (1.5, "2", dt.datetime(2024, 4, 3)),
        (None, "it's, ok", None),
        (0.0, "1", dt.datetime(2024, 4, 5)),
    ]
    assert schema_of(frame[::2]).columns[1].kind == "categorical"


@pytest.mark.parametrize("line", ["1,2", "x,1,?", "1,'open,?", "{7 1}"])
def test_arff_faults_name_the_line(write, line):
    with pytest.raises(InputError, match="line 10: "):
        read_table(write(ARFF + line))


def test_json_lines(write):
    text = '{"a": 1, "b": {"c": "NA"}}\n\n{"a": 2.5, "d": [1], "e": "2024-01-02"}\n'
    assert read_table(write(text)).frame.to_dicts() == [
        {"a": 1.0, "b.c": "NA", "d": None, "e": None},
        {"a": 2.5, "b.c": None, "d": "[1]", "e": dt.datetime(2024, 1, 2)},
    ]
    for line in ('{"a": ', "[1]", '{"a":' * 100_000):
        with pytest.raises(InputError, match="line 4 is not one JSON object"):
            read_table(write(text + line))


def test_json_lines_below_a_comment_are_not_taken_for_csv(write):
    with pytest.raises(InputError, match="line 1 is not one JSON object"):
        read_table(write('// exported\n{"a": 1, "b": 2, "c": 3}\n'))


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def test_parquet(write):
    frame = pl.DataFrame({"a": range(3000), "b": ["NA", "x", None] * 1000})
    assert read_table(write(parquet(frame), "[odd].bin")).frame.equals(frame)
    with pytest.raises(InputError, match="damaged"):
        read_table(write(parquet(frame)[:-20]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("content", [b"a,b\n1,2\n", parquet(pl.DataFrame({"a": [1], "b": [2]}))])
def test_standard_input(monkeypatch, content, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(content))))
    assert read_table("-").frame.to_dicts() == [{"a": 1, "b": 2}]


@pytest.fixture
def workbook(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write(0, 0, "Notes")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["zip", "tiny", "mixed", "ok", "day", "time"])
        for row in (4, 6):
            sheet.write_row(row, 1, ["02139", 1.23456789e-12, 1 / 3 if row == 4 else "n/a", True])
            sheet.write(row, 5, dt.date(2024, 3, 4), book.add_format({"num_format": "d/m/yy"}))
            sheet.write(row, 6, dt.time(18), book.add_format({"num_format": "hh:mm"}))
    return path


def test_excel(workbook):
    pytest.importorskip("python_calamine")
    table = read_table(workbook)
    row = ("02139", 1.23456789e-12, 1 / 3, True, dt.datetime(2024, 3, 4), dt.time(18))
    assert table.frame.rows() == [row, (*row[:2], None, *row[3:])]
    assert any(note.warning and "--sheet" in note.text for note in table.notes)
    for sheet in ("Data", "2", 2):
        assert read_table(workbook, ReadOptions(sheet=sheet)).frame.equals(table.frame)
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(workbook, ReadOptions(sheet="data"))


def test_excel_names_its_extra(workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(MissingExtraError, match="excel"):
        read_table(workbook)


def test_sources_that_are_not_there(write, tmp_path):
    write("a\n1\n", "sales.csv")
    (tmp_path / "void").mkdir()
    for name, message in [("sale.csv", "'sales.csv'"), ("*.tsv", "No file"), ("void", "holds no")]:
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)


@pytest.mark.parametrize("far", [(3000, 200), (9000, 16_383)])
def test_hidden_and_almost_empty_sheets_are_passed_over(tmp_path, far):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(path := tmp_path / "book.xlsx") as book:
        cover, lookup, data = map(book.add_worksheet, ["cover", "lookup", "data"])
        for place in (0, 0), far:
            cover.write(*place, "note")
        for sheet in lookup, data:
            sheet.write_column(0, 0, [sheet.name, *range(30)])
        lookup.hide()
    assert read_table(path).frame.columns == ["data"]
    assert read_table(path, ReadOptions(sheet="lookup")).frame.columns == ["lookup"]


@pytest.mark.parametrize("method", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_named_range_index_is_a_column(tmp_path, method):
    method(pd.DataFrame({"a": 0.5}, pd.RangeIndex(9000, 0, -3, name="id")), tmp_path / "t")
    frames = [batch.frame for batch in read_batches(tmp_path / "t", batch_bytes=4000)]
    assert pl.concat(frames).rows() == [(n, 0.5) for n in range(9000, 0, -3)]


def test_sparks_stamps_and_wide_decimals(tmp_path, monkeypatch):
    stamps = [dt.datetime(2020, 1, 1), dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31)]
    amounts = pa.array([Decimal("1.25"), None, Decimal(10) ** 45], pa.decimal256(76, 20))
    table = pa.table({"amount": amounts, "at": stamps})
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_cells(tmp_path / "t").frame.rows() == list(
        zip([1.25, None, 1e45], stamps, strict=True)
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "'amount'" in read_cells(tmp_path / "t").notes[-1].text


def test_ever_new_keys_do_not_make_a_square_table(write):
    lines = [json.dumps({"a": n % 7, "seen": {f"u{n}": 1}}) for n in range(20_000)]
    cells = read_cells(write("\n".join(lines)), keep=["seen.u5"])
    assert (cells.frame.columns, cells.frame.height) == (["a", "seen.u5"], 20_000)
    assert cells.notes[-1].warning
    with pytest.raises(InputError, match="different keys"):
        read_cells(write("\n".join(f'{{"u{n // 10}": 1}}' for n in range(20_000))))
