"""One layout gives one table, whether it is delimited, aligned with spaces or a worksheet."""

import csv
import io

import pytest

from briskmlp import InputError
from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_cells
from briskmlp._table.inference import infer_schema
from tests.files.cases import read_table
from tests.files.test_readers import workbook

BODY = [[f"f{n % 5}", 3 * n + 7, n * n % 31 + 0.5, n * 7 % 40, n % 9 + 0.25] for n in range(24)]
NAMES = ["farm", "a", "b", "c", "d"]
SPANNED = ["farm", "wheat sown", "wheat cut", "oats sown", "oats cut"]
TWO_ROWS = [["farm", "wheat", "", "oats", ""], ["", "sown", "cut", "sown", "cut"]]
HEADERS = {
    "one row": ([NAMES], NAMES),
    "units": ([NAMES, ["", "ha", "t", "ha", "t"]], NAMES),
    "one unit": ([NAMES, ["", "", "(t)", "", ""]], NAMES),
    "dashes": ([NAMES, ["----"] * 5], NAMES),
    "numbered": ([NAMES, [f"({n})" for n in "12345"]], NAMES),
    "spaced out": ([TWO_ROWS[0], [], TWO_ROWS[1], []], SPANNED),
    "groups": ([["", "wheat", "", "oats", ""], NAMES], NAMES),
    "merged": (TWO_ROWS, SPANNED),
    "stub below": ([["", "wheat", "", "oats", ""], ["farm", *TWO_ROWS[1][1:]]], SPANNED),
    "repeated": ([["", "wheat", "wheat", "oats", "oats"], TWO_ROWS[1], ["farm"]], SPANNED),
    "years": ([["farm", "2019", "2020", "2021", "2022"]], ["farm", "2019", "2020", "2021", "2022"]),
    "merged years": (
        [TWO_ROWS[0], ["", "2019", "2020", "2019", "2020"]],
        ["farm", "wheat 2019", "wheat 2020", "oats 2019", "oats 2020"],
    ),
    "years above": (
        [["farm", "2019", "", "2020", ""], TWO_ROWS[1]],
        ["farm", "2019 sown", "2019 cut", "2020 sown", "2020 cut"],
    ),
    "half blank": (
        [TWO_ROWS[0], ["", "", "rate", "", "rate"]],
        ["farm", "wheat", "wheat rate", "oats", "oats rate"],
    ),
    "months": (
        [["farm", "month"], ["", "1", "2", "3", "4"]],
        ["farm", *(f"month {n}" for n in "1234")],
    ),
    "three rows": (
        [["farm", "crop"], ["", "wheat", "", "oats", ""], TWO_ROWS[1]],
        ["farm", *(f"crop {name}" for name in SPANNED[1:])],
    ),
}
TITLES = {
    "none": [],
    "sentences": [
        ["Harvest by farm"],
        ["Taken at 52.1 north, 0.3 west, 40 m up"],
        ["Gaps are marked by dashes."],
    ],
    "details": [["Office", "Hilltop"], ["Made", "2024-05-01"], ["Rows", "24"], []],
    "long": [[f"Remark {n} on how the figures were gathered"] for n in range(60)],
}


def delimited(rows, mark, width=0):
    text = io.StringIO()
    csv.writer(text, delimiter=mark).writerows([*row, *[""] * (width - len(row))] for row in rows)
    return text.getvalue()


def forms(titles, table):
    sentences = "".join(" ".join(row) + "\n" for row in titles)
    yield delimited(titles + table, ",", 5)
    yield delimited(titles, ";") + delimited(table, ";", 6)
    yield sentences + "".join("".join(f"{cell:>9}" for cell in row) + "\n" for row in table)
    yield sentences + "".join("".join(f"{cell:<9}" for cell in row) + "\n" for row in table)
    yield workbook(titles + table)


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_is_found_below_any_titles(write, header):
    rows, names = HEADERS[header]
    for kind, titles in TITLES.items():
        for form, content in enumerate(forms(titles, rows + BODY)):
            cells = read_cells(path := write(content))
            assert (cells.frame.columns, cells.frame.height) == (names, 24), (kind, form)
    for content in forms(TITLES["sentences"], rows + BODY[:2]):
        columns = infer_schema(cells.raw.without(names[-1])).columns
        assert read_cells(write(content), None, columns).frame.shape == (2, 5)
    assert read_table(path).frame.rows() == list(map(tuple, BODY))


@pytest.mark.parametrize(
    "first",
    [
        ["f1", "lost", "lost", "lost", "lost"],
        ["new", "lost", "lost", "lost", "lost"],
        ["new", "<1", "<0.5", "<2", "<1"],
        ["new", "", "", "", ""],
        ["", "", "", 4, ""],
        ["new", 2019, 2020, 7, 2021],
    ],
    ids=str,
)
def test_an_odd_first_row_is_data(write, first):
    for form, content in enumerate(forms([], [NAMES, first, *BODY])):
        frame = read_cells(write(content)).frame
        assert (frame.columns, frame.height) == (NAMES, 25), form


def test_a_header_of_two_rows_above_words(write):
    rows = [["who", "home", "", "work", ""], ["", "town", "kind", "town", "kind"]]
    rows += [[f"p{n}", *("ab"[n * k % 3 % 2] + "x" for k in (1, 2, 4, 5))] for n in range(20)]
    frame = read_cells(write(delimited([["Survey"], *rows], ",", 5))).frame
    assert frame.columns == ["who", "home town", "home kind", "work town", "work kind"]


@pytest.mark.parametrize(
    "details",
    [
        "lat,lon,zone\n52.5,13.4,GMT\n\n",
        "source,id,zone\nsatellite,12,GMT\n",
        "Station,Hilltop,\nHeight,40,\n",
        "lat,lon,height,zone\n52.5,13.4,38,GMT\n",
    ],
)
def test_details_as_wide_as_the_table(write, details):
    body = "".join(f"2024-01-{n:02},{n}.5,{n % 4}\n" for n in range(1, 20))
    frame = read_cells(write(f"{details}day,heat,rain\n{body}")).frame
    assert (frame.columns, frame.height) == (["day", "heat", "rain"], 19)


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Rain, in mm\nyear,rain\n", ""),
        ("year,rain\nCode,R1\nUnit,\nMade,28-06-2024\n", ""),
        ("year,rain\n", "1) provisional,\n"),
    ],
)
def test_remarks_around_two_columns(write, above, below):
    body = "".join(f"{1990 + n},{n}.5\n" for n in range(20))
    frame = read_cells(write(above + body + below)).frame
    assert (frame.columns, frame.height) == (["year", "rain"], 20)


def test_aligned_cells_may_be_blank_or_several_words(write):
    towns = ["Oslo", "New York", "Rio de Janeiro", "Lima"]
    rows = [(towns[n % 4], n * 1000 + 5, None if n % 3 else n + 0.5, n) for n in range(400)]
    lines = [f"{a:<16}{b:>10,}{c or '':>10}{d:>6}" for a, b, c, d in rows]
    lines[-1] += "  Provisional"
    text = "\n".join(["Towns, by size", "Home town        Head count  Max heat     n", *lines])
    table = read_table(write(text), ReadOptions(decimal="."))
    assert table.frame.columns == ["Home town", "Head count", "Max heat", "n"]
    assert table.frame.rows() == rows
    assert any(note.warning and "Provisional" in note.text for note in table.notes)


def test_the_flags_settle_any_layout(write):
    above, below = [[], ["k", 1, 2, 3, 4], ["m", 5, 6, 7, 8]], [["n", 1, 2, 3, 4], [], ["End"], []]
    for content in forms([], [*above, NAMES, *BODY, *below]):
        frame = read_table(write(content), ReadOptions(skip_rows=3, skip_footer=2)).frame
        assert (frame.columns, frame.rows()) == (NAMES, list(map(tuple, BODY)))
        with pytest.raises(InputError, match="--skip-rows skips"):
            read_cells(write(content), ReadOptions(skip_rows=99))
    with pytest.raises(InputError, match="is neither"):
        read_cells(write('{"a": 1}'), ReadOptions(skip_rows=1))


@pytest.mark.parametrize("above", [2, 400])
def test_the_advice_on_a_layout_works(write, above):
    path = write("key,7,8\n" * above + delimited(BODY, ","))
    with pytest.raises(InputError, match=f"--skip-rows {above} if"):
        read_cells(path)
    assert read_cells(path, ReadOptions(skip_rows=above)).frame.shape == (24, 5)
