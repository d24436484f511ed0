"""Reading for a trained model, and reading in batches."""

import datetime as dt
import gzip
import io
import sys

import polars as pl
import pytest

from briskmlp import DataWarning, InputError, read_table
from briskmlp._files import reading
from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_batches, read_cells
from briskmlp._table.inference import infer_schema
from briskmlp._table.schema import Schema
from briskmlp._workflow.roles import placed
from tests.tables import listed

TRAINING = """id;y;zip;size;day
A;1;02139;1,5;25/03/2024
B;0;10001;-200;03/04/2024
"""
CASE = ("10001", 1.234, dt.datetime(2024, 4, 3, tzinfo=dt.UTC).timestamp())


@pytest.fixture
def columns(write):
    raw = read_cells(write(TRAINING), ReadOptions(na_values=["-200"])).raw
    return [placed(c, raw) for c in infer_schema(raw.without("y"), ignore=["id"]).columns]


def rows_for(columns, cells):
    table = Schema(tuple(columns)).read(cells.raw)
    assert not any(note.warning for note in cells.notes)
    return list(zip(*map(listed, table.columns.values()), strict=True)), list(
        map(str, table.data_warnings)
    )


@pytest.mark.parametrize(
    "text",
    [
        "zip;size;day\n10001;1,234;03/04/2024\n",
        "day,extra,size,zip\n2024-04-03,x,1.234,10001\n",
        "Title\n\nZIP ,Size,DAY\n10001,1.234,3 Apr 2024\n",
        "A;10001;1,234;03/04/2024\n",
        "A;1;10001;1,234;03/04/2024;\n",
        '{"zip": 10001, "size": 1.234, "day": "03/04/2024"}\n',
    ],
)
def test_one_row_is_read_as_in_training(write, columns, text):
    for cells in read_cells(write(text), None, columns), *read_batches(write(text), None, columns):
        assert rows_for(columns, cells) == ([CASE], [])


def test_the_model_remembers_missing_markers(write, columns):
    cells = read_cells(write("zip,size,day,y\n2139,-200.0,?,3\n"), None, columns)
    assert rows_for(columns, cells) == ([("02139", None, None)], [])


def test_a_row_with_every_feature_missing_is_kept(write, columns):
    assert read_cells(write("zip,size,day\n,,\n\n1,2,\n,,\n"), None, columns).frame.height == 3
    assert read_cells(write("size\n1\n\n2\n"), None, columns[2:3]).frame.height == 3
    assert read_cells(write("id,zip,size,day\nA,,,\n,,,\n"), None, columns).frame.height == 1


def test_kept_columns_are_verbatim(write, columns):
    path = write("ref,zip,size,day\n1.50,2139,2.50,?\nNA,2139,3.10,?\n")
    for keep in (["ref", "size"], ["1", "3"]):
        (batch,) = read_batches(path, None, columns, keep=keep)
        assert batch.frame.select("ref", "size").rows() == [("1.50", "2.50"), ("NA", "3.10")]


def test_files_that_do_not_fit_the_model(write, columns):
    for text, message in (
        ("zip,sise,day\n1,2,?\n", "Did you mean 'sise'"),
        ("1,2\n", "Add a header"),
    ):
        with pytest.raises(InputError, match=message):
            rows_for(columns, read_cells(write(text), None, columns))
    _, (stray,) = rows_for(
        columns, read_cells(write("zip,size,day\n1,2,?\n1,big,?\n"), None, columns)
    )
    assert "'big', first in data row 2" in stray


def test_numbers_made_categorical_match_by_value(write):
    raw = read_cells(write("a;b\n1,50;25/03/2024\n2;26/03/2024\n")).raw
    columns = infer_schema(raw, categorical=["a", "b"]).columns
    cells = read_cells(write("a;b\n1,5;25.03.2024\nx;y\n"), None, columns)
    assert rows_for(columns, cells)[0] == [("1.5", "2024-03-25"), ("x", "y")]


def test_read_table_types_only_what_loses_nothing(write):
    rows = [
        f"{n},5;0{n};{n} min;{n}.{n % 2 * '00'}1{n % 3 * '0'};{n}.4.2024" for n in range(10, 30)
    ]
    path = write("\n".join(["price;zip;time;code;day", *rows, "ask;01;3 min;10.1;-9"]))
    frame = read_table(path, na_values=[-9])
    assert frame.row(0) == ("10.5", "010", "10 min", "10.10", dt.datetime(2024, 4, 10))
    assert frame.row(-1) == ("ask", "01", "3 min", "10.1", None)
    with pytest.warns(DataWarning, match="decimal="):
        assert read_table(write('a,b\n"1,234",x\n'))["a"][0] == 1234
    assert read_table(write('a,b\n"1,234",x\n'), decimal=",")["a"][0] == 1.234


LONG = "n,late,word\n" + "".join(f"{n},,w{n % 3}\n" for n in range(3000)) + "0.5,x,NA\n"


def test_batches_keep_order(write):
    batches = list(read_batches(write(LONG), batch_bytes=4000))
    assert len(batches) > 5
    assert [float(n) for batch in batches for n in batch.frame["n"]] == [*range(3000), 0.5]
    progress = [batch.progress for batch in batches]
    assert progress == sorted(progress)
    assert 0 < progress[0] < progress[-1] == 1
    assert batches[0].notes
    assert not batches[1].notes


def test_a_whole_table_may_change_type_between_blocks(write, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_BYTES", 4000)
    assert read_table(write(LONG))["n"].to_list() == [*range(3000), 0.5]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_read_only_as_far_as_needed(monkeypatch, pack):
    content = pack(b"a,b\n" + b"".join(b"%d,%d\n" % (n, n**3) for n in range(200_000)))
    pipe = io.BytesIO(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    first = next(read_batches("-", batch_bytes=10_000))
    assert first.progress is None
    assert pipe.tell() < len(content) / 4


def test_a_header_alone_gives_one_empty_batch(write, columns):
    (batch,) = read_batches(write("zip,size,day"), None, columns, keep=["zip"])
    assert batch.frame.shape == (0, 3)


def test_folders_and_globs(write, tmp_path):
    write("a,b\n", "parts/part-0.csv")
    write("b;a\n4;3,5\n", "parts/part-10.csv")
    write("a,b\n1,2\n", "parts/part-2.csv")
    write("", "parts/_SUCCESS")
    for source in (tmp_path / "parts", tmp_path / "parts" / "*.csv"):
        assert read_table(source).rows() == [(1, 2), (3.5, 4)]
        assert [batch.frame["b"][0] for batch in read_batches(source)] == [2, 4]
    write("a,c\n1,2\n", "parts/part-11.csv")
    with pytest.raises(InputError, match=r"part-11.csv and .* different columns"):
        read_table(tmp_path / "parts")


def test_partitioned_parquet(tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        pl.DataFrame({"a": range(2500)}).write_parquet(tmp_path / f"year={year}" / "0.parquet")
    frames = [batch.frame for batch in read_batches(tmp_path, batch_bytes=4000)]
    assert max(map(len, frames)) == 500
    assert pl.concat(frames).rows() == [
        (a, str(year)) for year in (2023, 2024) for a in range(2500)
    ]
