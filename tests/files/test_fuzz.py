"""Whatever the bytes, reading gives the right cells or an InputError."""

import csv
import datetime as dt
import io
import os

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from briskmlp._errors import InputError
from briskmlp._files.formats import delimited
from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_batches, read_cells
from briskmlp._table.inference import infer_schema
from briskmlp._table.kinds.dates import DateColumn
from briskmlp._table.kinds.numbers import NumberColumn
from tests.files.cases import read_table

fuzz = settings(
    max_examples=int(os.environ.get("BRISKMLP_FUZZ_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
PIECES = [
    *',,,;\t| \n\n\n\r""\'{}%?#-.0127aé\0',
    "NA",
    "1,5",
    "3/4/2024",
    "12:30",
    "1e999",
    "\ufeff",
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
STARTS = [
    "",
    "a,b\n1,x\n",
    "@relation r\n@attribute ",
    "@relation r\n@attribute a real\n@attribute b {x}\n@data\n",
    '{"a": 1}\n{"a":',
]


def kept_cells(path, names, separator, batch_bytes):
    options = ReadOptions(sep=separator, header=True)
    batches = read_batches(path, options, keep=names, batch_bytes=batch_bytes)
    return [row for batch in batches for row in batch.frame.select(names).rows()]


@fuzz
@given(
    rows=st.lists(st.tuples(*[st.text('ab,;"\n\té ', max_size=5)] * 2), max_size=8),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    batch_bytes=st.sampled_from([1, 20, 1000]),
)
def test_written_cells_come_back(write, monkeypatch, rows, separator, quoting, ending, batch_bytes):
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 2)
    monkeypatch.setattr(delimited, "_SCAN_BYTES", 5)
    rows = [("first", "row", "here")] + [("k", *row) for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([("p", "q", "r"), *rows])
    cells = kept_cells(write(text.getvalue()), list("pqr"), separator, batch_bytes)
    assert [tuple(cell or "" for cell in row) for row in cells] == rows


@fuzz
@given(
    rows=st.lists(st.tuples(*[st.text('a"""\n,', max_size=4)] * 2), max_size=4),
    batch_bytes=st.sampled_from([1, 9, 1000]),
)
@example(rows=[("", '"'), ('"a"', '"')], batch_bytes=1000)
@example(rows=[("", 'a"')], batch_bytes=9)
def test_polars_and_the_csv_module_agree(write, monkeypatch, rows, batch_bytes):
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 2)
    monkeypatch.setattr(delimited, "_SCAN_BYTES", 5)
    path = write("p,q\nx,y\n" + "".join(f"{one},{other}\n" for one, other in rows))

    def outcome():
        try:
            cells = kept_cells(path, list("pq"), ",", batch_bytes)
        except InputError as error:
            return str(error)
        return [[cell or "" for cell in row] for row in cells]

    quick = outcome()
    with monkeypatch.context() as patch:
        patch.setattr(delimited.Parser, "_read_quickly", lambda *_: None)
        assert quick == outcome()


@pytest.mark.filterwarnings("ignore::briskmlp._errors.DataWarning")
@settings(fuzz, max_examples=3 * fuzz.max_examples)
@given(start=st.sampled_from(STARTS), soup=SOUP, tail=st.binary(max_size=2))
def test_any_bytes_give_a_table_or_an_input_error(write, start, soup, tail):
    path = write((start + soup).encode() + tail)
    try:
        table = read_table(path)
        schema = infer_schema(raw := read_cells(path).raw)
        list(read_batches(path, batch_bytes=7))
        list(read_batches(path, None, schema.columns, batch_bytes=7))
    except InputError:
        return
    assert table.frame.height == schema.read(raw).height > 0


@fuzz
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]), st.integers(0, 4))
def test_numbers_come_back(digits, marks, places):
    plain = f"{digits / 10**places:,.{places}f}"
    text = plain.translate(str.maketrans(",.", marks))
    assert NumberColumn("a", decimal=marks[1]).parse(text) == float(plain.replace(",", ""))


@fuzz
@given(
    st.lists(
        st.tuples(
            st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2068, 1, 1)),
            st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d-%m-%y", "%d %B %Y", "%b %d, %Y"]),
            st.sampled_from(["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
        ),
        min_size=1,
    )
)
def test_dates_come_back(cases):
    texts = [moment.strftime(day + time) for moment, day, time in cases]
    expected = [dt.datetime.strptime(m.strftime(d + t), d + t) for m, d, t in cases]
    seconds = [moment.replace(tzinfo=dt.UTC).timestamp() for moment in expected]
    column = DateColumn("a", day_first=True)
    assert [column.parse(text)[0] for text in texts] == pytest.approx(seconds, abs=1e-6)
