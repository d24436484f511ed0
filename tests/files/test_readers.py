"""The cells that each format's reader yields, before any column is typed."""

import datetime as dt
import gzip
import io
import json
import os
import sys
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from briskmlp._errors import DataWarning, InputError
from briskmlp._files.options import ReadContext, ReadOptions
from briskmlp._files.reading import READERS
from briskmlp._files.sources import format_of, list_files, open_file

CODE = 4_100_000_000_000_000_001


@pytest.fixture
def read(write):
    """The cells of a file with this content, and the notes on it."""

    def read(content, keep=(), batch_bytes=10**6, **options):
        context = ReadContext(ReadOptions(**options), (), keep, batch_bytes)
        with open_file("-" if content is None else str(write(content))) as file:
            frames = list(READERS[format_of(file)](file, context))
        return pl.concat(frames, how="vertical_relaxed"), " ".join(map(str, context.notes))

    return read


def workbook(rows, formats=(), **options):
    pytest.importorskip("python_calamine")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options) as book:
        sheet = book.add_worksheet()
        styles = {place: book.add_format({"num_format": f}) for place, f in enumerate(formats)}
        for number, row in enumerate(rows):
            for place, cell in enumerate(row):
                sheet.write(number, place, cell, styles.get(place))
    return content.getvalue()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def written(method, **options):
    content = io.BytesIO()
    method(content, **options)
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16-le", "utf-32"])
def test_one_late_accent_is_enough(read, monkeypatch, encoding):
    for word in ("é", "€5", "São Paulo", "Größe", "“µg/m³”"):
        content = ("a,b\r\n" + f"{'x' * 200},1\r\n" * 400 + f"{word},2").encode(encoding)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        for cells, notes in (read(content), read(None, batch_bytes=30_001)):
            assert (cells.columns, cells.height, cells["a"][-1]) == (["a", "b"], 401, word)
            assert ("Windows-1252" in notes) == (encoding == "cp1252")


def test_csv_numbers_are_parsed_early_only_if_nothing_is_lost(read):
    text = f"a,b,c,d,e\n250.1,{CODE},1.50,0.12345678901234567,1\n250.10,7,2.5,2,22\n"
    assert read(text, keep=("3",))[0].row(0) == ("250.1", str(CODE), "1.50", 0.12345678901234567, 1)
    assert read(",a,b\n,1.50,2.5\n,2.5,3.5\n", keep=("1",))[0]["a"][0] == "1.50"


def test_long_codes_keep_their_digits_among_fractions(read):
    arff = f"@relation r\n@attribute a numeric\n@data\n{CODE}\n0.5\n"
    for content in (
        arff,
        json.dumps([{"a": CODE}, {"a": 0.5}]),
        workbook([["a"], [str(CODE)], [0.5]]),
    ):
        assert read(content)[0]["a"].to_list() == [str(CODE), "0.5"]


def test_text_cells_stay_text_and_number_cells_keep_their_value(read):
    rows = [("3.200", 3.125, 3.125), ("4", 4, "1,5")]
    records = json.dumps([dict(zip("abc", row, strict=True)) for row in rows])
    for content in (workbook(["abc", *rows]), records):
        for decimal, mixed in ((",", "3,125"), (".", "3.125"), (None, "3.1250")):
            assert read(content, decimal=decimal)[0].row(0) == ("3.200", 3.125, mixed)


@pytest.mark.parametrize("date_1904", [False, True])
def test_both_calendars_of_a_workbook(read, date_1904):
    day = dt.datetime(2024, 3, 4)
    rows = ["abc", (day, 0.75, 1.5), (day.replace(hour=6), 1.25, 0.25)]
    content = workbook(rows, ["d/m/yy hh:mm", "hh:mm", "[h]:mm"], date_1904=date_1904)
    assert read(content)[0].rows() == [
        (day, dt.time(18), dt.timedelta(hours=36)),
        (day.replace(hour=6), dt.time(6), dt.timedelta(hours=6)),
    ]


TREES = [("kind", "x", "n"), *[(("oak", "elm")[n % 2], n + 0.5, n) for n in range(8)]]


def forms_of(rows):
    for mark in ",;\t ":
        yield "".join(mark.join(map(str, row)) + "\n" for row in rows)
    yield "".join(",".join(map(str, [*row, "", "", ""][:3])) + "\r\n" for row in rows)
    yield workbook(rows)


@pytest.mark.parametrize(
    "below",
    [
        [["Source: field survey"]],
        [[], ["Provisional"], ["2024-05-01"], []],
        [["* estimated"], ["See the yearly report of the office"]],
        [["Figures are rounded to one place"]],
        [["(8 rows)"]],
    ],
    ids=str,
)
def test_footnotes_are_skipped_and_named(read, below):
    for content in forms_of(TREES + below):
        for batch_bytes in (1, 10**6):
            cells, notes = read(content, batch_bytes=batch_bytes)
            assert cells["kind"].to_list() == ["oak", "elm"] * 4
            assert next(filter(None, below))[0] in notes


@pytest.mark.parametrize(
    "last", ["oak,,", "ash,,", "\noak,,", "\nash,1.5,2", "#7,1.5,2", ",3.5,", '"a\nSource: b",1,2']
)
def test_a_last_row_that_may_be_data_is_kept(read, last):
    assert read(next(forms_of(TREES)) + last)[0].height == 9


@pytest.mark.parametrize("end", ["ash,1.5", "ash", "Source: survey\noak,1.5,2"])
def test_a_cut_row_or_a_remark_in_the_middle_is_an_error(read, end):
    for batch_bytes in (1, 10**6):
        with pytest.raises(InputError, match="line 10: found"):
            read(next(forms_of(TREES)) + end, batch_bytes=batch_bytes)


@pytest.mark.parametrize(
    "text",
    [
        '"a" "b"\n"3" "x y" "u"\n"7" "z" "v"\n"9" "z" "v"\n',
        '"a","b"\n"3","x y","u"\n"7","z","v"\n"9","z","v"\n',
        '"","a","b"\n"3","x y","u"\n"7","z","v"\n"9","z","v"\n',
        "a\tb\nTP53\tx y\t1\nEGFR\tz\t2\nMYC\tz\t3\n",
    ],
)
def test_row_names_as_r_writes_them(read, text):
    cells, _ = read(text)
    assert (cells.columns, cells["a"].to_list()) == (["Unnamed: 0", "a", "b"], ["x y", "z", "z"])


def test_every_container_gives_the_same_cells(read, monkeypatch):
    frame = pd.DataFrame({"a": [1.5, 2.5, 0.25], "b": ["x", "y", "z"]}, index=[7, 3, 4])
    csv = frame.to_csv(index=False)
    for content in (
        written(frame.to_parquet),
        written(frame.to_feather),
        written(pl.from_pandas(frame).write_ipc_stream),
        zipped({"d/": "", "d/t.csv": csv, "__MACOSX/d/._t.csv": "?"}),
        zipped({"t.xlsx": workbook(["ab", *frame.to_numpy().tolist()])}),
        gzip.compress(frame.to_json(orient="records").encode()),
        frame.to_json(orient="records", indent=2).encode("utf-16"),
        frame.to_json(orient="table", index=False).encode(),
        *(frame.to_json(orient=orient).encode() for orient in ("columns", "index", "split")),
        json.dumps(frame.to_dict("list")).encode(),
    ):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert read(content)[0].to_dicts() == read(None)[0].to_dicts() == frame.to_dict("records")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": "a", "b.csv": "b"}), "'a.csv', 'b.csv'. Unzip"),
        (zipped({"a.csv": "a,b\n1,2\n"})[:-9], "cut short"),
        (written(pl.DataFrame({"a": [1]}).write_ipc)[:-9], "damaged"),
        (b"\x28\xb5\x2f\xfd\0", "Zstandard"),
        ('[{"a": 1},\n{"a": }]', "line 2"),
        ("[[1, 2], [3]]", "row 2"),
    ],
    ids=range(6),
)
def test_containers_that_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_what_pandas_stores(read, method):
    frame = pd.DataFrame(
        {
            frequency: pd.period_range("1969-05-06", periods=3, freq=frequency)
            for frequency in ("Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-TUE", "D", "h")
        }
    )
    starts = {name: frame[name].dt.start_time.tolist() for name in frame}
    frame["at"] = pd.date_range("2024-01-01 05:45", periods=3, tz="+05:45")
    frame["band"] = pd.interval_range(0, 3)
    frame.index = pd.MultiIndex.from_arrays([[5, 3, 4], list("xyz")], names=[None, "site"])
    content, environment = written(getattr(frame, method)), dict(os.environ)
    cells, notes = read(content, batch_bytes=100)
    assert cells.columns == [*frame.columns, "site"]
    assert "index" in notes
    assert cells.select(list(starts)).to_dict(as_series=False) == starts
    assert cells["at"].dtype.time_zone == "UTC"
    assert cells["at"][0] == dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    assert cells["band"][0] == "(0, 1]"
    assert os.environ == environment
    assert "__index_level_0__" in read(content, keep=("__index_level_0__",))[0]


def test_arrow_extension_types(read):
    table = pa.table({"a": pa.array([1, 0], pa.bool8()), "b": pa.array(["1", "{}"], pa.json_())})
    content = io.BytesIO()
    with pa.ipc.new_stream(content, table.schema) as writer:
        writer.write(table)
    assert read(content.getvalue())[0].schema == {"a": pl.Boolean, "b": pl.String}


def test_arff_dates_comments_and_weights(read):
    text = """@relation r % remark
@attribute a date "ddMMyyyy" % it's a remark
@attribute b date "MM/dd/yy'T'HH:mmZ"
@attribute c {'5%', x} % {y}
@data
03042019,03/04/19T10:30+0200,'5%'% it's a remark
{0 04042019} , {1} % remark
"""
    assert read(text)[0].rows() == [
        (dt.datetime(2019, 4, 3), dt.datetime(2019, 3, 4, 8, 30, tzinfo=dt.UTC), "5%"),
        (dt.datetime(2019, 4, 4), None, "5%"),
    ]
    for line, message in [("?,?,x,{2.5}", "weight"), ("{2 x},{3}", "weight"), ("2019,?,x", "date")]:
        with pytest.raises(InputError, match=f"line 8: .*{message}"):
            read(text + line)


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/x"),
    ],
)
def test_versioned_tables_are_refused(write, tmp_path, kind, log):
    write("{}", f"t/{log}")
    part = write("PAR1", "t/data/part-0.parquet")
    for source in ("", "t", "t/data", "t/**/*.parquet"):
        with pytest.raises(InputError, match=kind):
            list_files(tmp_path / source)
    assert list_files(part) == [str(part)]


def test_files_left_out_of_a_folder_are_named(write, tmp_path):
    paths = [write("a\n1\n", name) for name in ("a.csv", "b.txt", "_c.csv", "_SUCCESS", ".a.crc")]
    with pytest.warns(DataWarning, match=r"2 files .*'_c.csv', 'b.txt'\."):
        assert list_files(tmp_path) == [str(paths[0])]
    paths[0].unlink()
    paths[2].unlink()
    assert list_files(tmp_path) == [str(paths[1])]


def test_a_row_of_signs_and_the_separator_of_hive(read):
    cells, notes = read("cost,share,town\n$,%,\n1.5,2,Bern\n2.5,30,Cork\n".replace(",", "\x01"))
    assert cells.rows() == [(1.5, 2, "Bern"), (2.5, 30, "Cork")]
    assert "looks like units" in notes
