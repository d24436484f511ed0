import bz2
import datetime as dt
import gzip
import lzma
import re

import pytest

from briskmlp._errors import InputError
from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_batches
from tests.files.cases import read_table

CLEAN = """zip,région,size,day,count
02139,NA,1.5,2024-03-25,1200
10001,EU,,2024-04-03,7
02139,EU,2.25,2024-04-04,31
94110,AS,30.5,2024-04-05,8
"""
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, BODY = CLEAN.split("\n", 1)


def warnings_of(table):
    return " ".join(note.text for note in table.notes if note.warning)


def dates_as(layout):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda d: dt.date.fromisoformat(d[0]).strftime(layout), CLEAN)


def test_the_clean_file(write):
    table = read_table(write(CLEAN))
    assert table.frame.columns == ["zip", "région", "size", "day", "count"]
    assert table.frame.rows()[:2] == [
        ("02139", "NA", 1.5, dt.datetime(2024, 3, 25), 1200),
        ("10001", "EU", None, dt.datetime(2024, 4, 3), 7),
    ]
    assert {note.topic for note in table.notes} == {"separator", "header", "encoding"}


TWINS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", "   "),
    "comma and space": CLEAN.replace(",", ", "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after spaces": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "decimal commas": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "decimal commas with tabs": CLEAN.replace(",", "\t").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales,,,,\nExported,2024-05-01,,,\n,,,,\n" + CLEAN,
    "group names": "place,place,facts,facts,facts\n" + CLEAN,
    "comments": "# a, b\n# c\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("\n10001", "\n\n  \n,,,,\n10001") + ",,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "leading separators": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "padded names": HEADER.replace(",", " ,") + " \n" + BODY,
    "repeated header": CLEAN.replace("94110", HEADER + "\n94110"),
    **{f"marker {mark}": CLEAN.replace(",,", f",{mark},") for mark in ("?", "NA", " ", "#N/A")},
    **{layout: dates_as(layout) for layout in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y")},
    **{pack.__name__: pack.compress(CLEAN.encode()) for pack in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("name", TWINS)
def test_a_file_reads_as_its_clean_twin(write, name):
    table, clean = read_table(write(TWINS[name])), read_table(write(CLEAN))
    assert table.frame.to_dicts() == clean.frame.to_dicts()
    assert not warnings_of(table)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, ["x0", "x1", "x2", "x3", "x4"], 4),
        ("1,5;2,5\n3,5;4,5\n", ["x0", "x1"], 2),
        ("1,2,\n3,4,\n", ["x0", "x1"], 2),
        ("?,?,a\n1,2,a\n3,4,a\n", ["x0", "x1", "x2"], 3),
        ("p,x\ne,y\np,y\ne,x\n", ["x0", "x1"], 4),
        ("class,cap\ne,y\np,y\ne,x\n", ["class", "cap"], 3),
        ("0,1,2\n" + "7.5,3.5,1\n" * 9, ["0", "1", "2"], 9),
        ("land,2019,2020\n" + "a,5,1\nb,6,2\n" * 5, ["land", "2019", "2020"], 10),
        (",a,a\n0,1,2\n1,3,4\n", ["Unnamed: 0", "a", "a.1"], 2),
        ("size\n1,5\n2,5\n", ["size"], 2),
        ("name\nAda King\nAlan Turing\n", ["name"], 2),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("Exported,2024-05-01\nRows,3\n\na,b\n1,2\n3,4\n5,6\n7,8\n", ["a", "b"], 4),
        ("a,b\nkg,cm\n1,2\n3,4\n5,6\n", ["a", "b"], 3),
        ("a,b,c\n1,,\n\n2,3,4\n5,6,7\n", ["a", "b", "c"], 3),
        ("1,,,\n2,3,4,5\n5,6,7,9\n", ["x0", "x1", "x2", "x3"], 3),
        ("Title\n\n1,2\n3,4\n", ["x0", "x1"], 2),
        ("a remark\n1,2,a\n3,4,b\n5,6,a\n", ["x0", "x1", "x2"], 3),
        ("T,4\n" + "I,5\nD,3\n" * 9, ["x0", "x1"], 19),
        ("400.5,401.7,403.2\n" + "0.5,0.7,0.1\n" * 9, ["400.5", "401.7", "403.2"], 9),
        ("2024-01-01 10:00\n2024-01-01 11:00\n", ["x0"], 2),
        ("a,b\n-,-\n1,2\n3,4\n", ["a", "b"], 2),
        ("# of rooms,b\n1,2\n3,4\n", ["# of rooms", "b"], 2),
    ],
)
def test_headers(write, text, names, rows):
    frame = read_table(write(text)).frame
    assert (frame.columns, frame.height) == (names, rows)


def test_flags_overrule_the_guesses(write):
    def rows(content, **options):
        return read_table(write(content), ReadOptions(**options)).frame.to_dicts()

    assert rows("a,b\nc,d\n", header=False)[0] == {"x0": "a", "x1": "b"}
    assert rows("5,3\n1,2\n", header=True) == [{"5": 1, "3": 2}]
    assert rows("a:b\n1:2\n", sep=":") == [{"a": 1, "b": 2}]
    assert rows("a§b\n1§2\n", sep="§") == [{"a": 1, "b": 2}]
    assert rows("a,b\n1.234,x\n", decimal=",")[0]["a"] == 1234
    assert rows("a,б\n1,2\n".encode("cp1251"), encoding="cp1251") == [{"a": 1, "б": 2}]
    assert rows("a,b\n-9.0,unk\n", na_values=("-9", "unk")) == [{"a": None, "b": None}]
    assert rows("a,b\n03/04/2024,1\n", day_first=True)[0]["a"].month == 4
    assert rows("a;b\n03.04.2024;1\n", day_first=False)[0]["a"].month == 3


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a,b\n03/04/2024,1\n", "--day-first"),
        ('a,b\n"1,234",1\n', "--decimal"),
        ("a;b\n1.234;1\n", "--decimal"),
        ("0,1,2\n" + "7.5,3.5,1\n" * 9, "--no-header"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "--skip-footer 0"),
        ("a,b\nkg,cm\n1,2\n3,4\n5,6\n", "units"),
        ("a,b\nМосква,1\n".encode("cp1251"), "--encoding"),
        ("a,b\né,1\n".encode() + b"\xe9,2\n", "--encoding"),
    ],
)
def test_doubts_are_said(write, content, said):
    assert said in warnings_of(read_table(write(content)))


def test_late_surprises(write):
    body = "".join(f"{row},{90000 + row},{row},a\n" for row in range(2000))
    frame = read_table(write(f"n,zip,m,t\n{body}0.5,02139,NA,é\n".encode("cp1252"))).frame
    assert frame.row(-1) == (0.5, "02139", None, "é")
    assert frame.row(1) == (1.0, "90001", 1, "a")


def test_awkward_quotes(write):
    text = 'a,b\n5" nail,1\n"two\nlines, ""quoted""",2\n"Big" Joe,3\n'
    cells = read_table(write(text)).frame["a"].to_list()
    assert cells == ['5" nail', 'two\nlines, "quoted"', "Big Joe"]


@pytest.mark.parametrize("batch_bytes", [500, 10**6])
@pytest.mark.parametrize("line", ["1,2", "1,2,3,4", "1,,2,", '1,"a,b"', '1,2,"open'])
def test_a_wrong_row_is_named_by_its_line(write, line, batch_bytes):
    path = write("Title\n\na,b,c\n" + '1,"x\ny",\n' * 400 + f"\n{line}\n4,5,6\n")
    with pytest.raises(InputError, match="line 805: "):
        list(read_batches(path, batch_bytes=batch_bytes))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: found 3 fields"),
        ("a,b,c\n1,2\n4,5\n", "line 2: found 2 fields"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1: found 2 fields"),
        (bytes(range(256)), "not a table"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
        (b"a,b\n\x81\xe9,2\n", "--encoding"),
        (CLEAN.encode("utf-16")[:-1], "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        ("a,b\n" + "1,2\n" * 400 + "1," + "x" * 1_000_001, "line 402: a cell is longer"),
        ("x" * 1_000_001 + ",b\n1,2\n", "line 1: a cell is longer"),
        ("a," * 100_001 + "\n", "limit is 100,000"),
        (gzip.compress(b"a" * 50_000_000, 1, mtime=0), "line longer"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_refusals(write, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write(content))


@pytest.mark.parametrize(
    ("option", "value"), [("sep", "::"), ("decimal", ";"), ("encoding", "hex"), ("encoding", "x")]
)
def test_bad_options(option, value):
    with pytest.raises(InputError, match=f"--{option}"):
        ReadOptions(**{option: value})
