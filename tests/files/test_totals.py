"""Rows of totals are left out, and real rows never."""

import numpy as np
import polars as pl
import pytest

from briskmlp._files.options import ReadOptions
from briskmlp._files.reading import read_batches, read_cells
from tests.files.cases import read_table
from tests.files.test_headers import delimited
from tests.files.test_readers import workbook

RNG = np.random.default_rng(0)
UNITS, SALES = RNG.integers(1, 900, 240), RNG.uniform(10, 5000, 240).round(2)
NAMES = ["shop", "year", "units", "sales"]
ROWS = [[f"s{n}", 2000 + n % 9, int(UNITS[n]), float(SALES[n])] for n in range(240)]
SUMS, MEANS = [int(UNITS.sum()), round(SALES.sum(), 2)], [UNITS.mean(), SALES.mean()]


def heights(path, **options):
    """In memory, and in small batches."""
    batches = read_batches(path, ReadOptions(**options), batch_bytes=700)
    return {
        read_cells(path, ReadOptions(**options)).frame.height,
        sum(b.frame.height for b in batches),
    }


@pytest.mark.parametrize(
    "below",
    [
        [["Total", "", *SUMS]],
        [["", "", *SUMS]],
        [["", "", "", SUMS[1]]],
        [["Norway", 2008, *SUMS]],
        [["Norway", 2008, SUMS[0] + 3, round(SUMS[1] - 0.02, 2)]],
        [["", "Insgesamt", 7, 7]],
        [["Grand total", 2004, 7, 7]],
        [["TOTAL", 2004, SUMS[0] // 2, SUMS[1] * 2]],
        [["Total, all shops", 2004, SUMS[0], 20]],
        [["Average", "", *MEANS]],
        [[], ["Total", "", *SUMS], ["Mean", "", *MEANS], [], ["Source: the tills"]],
    ],
    ids=str,
)
def test_totals_below_a_table(write, below):
    clean = read_table(write(delimited([NAMES, *ROWS], ","))).frame
    for content in delimited([NAMES, *ROWS, *below], ",", 4), workbook([NAMES, *ROWS, *below]):
        table = read_table(path := write(content))
        assert table.frame.equals(clean)
        assert any(note.warning and "--skip-footer" in note.text for note in table.notes)
        assert heights(path) == {240}
        assert heights(path, skip_footer=0) == {240 + sum(map(bool, below))}


@pytest.mark.parametrize(
    ("mark", "written"),
    [(",", " ${:,.2f} ".format), (";", lambda n: f"{n:,.2f} €".translate({44: ".", 46: ","}))],
)
def test_totals_of_amounts_as_people_write_them(write, mark, written):
    rows = [[*row[:2], *map(written, row[2:])] for row in [*ROWS, ["", 2008, *SUMS]]]
    assert heights(write(delimited([NAMES, *rows], mark))) == {240}


def test_totals_above_subtotals_between_and_totals_in_parquet(write, tmp_path):
    assert (
        read_cells(write(delimited([NAMES, ["Norway", 2000, *SUMS], *ROWS], ","))).frame.height
        == 240
    )
    rows = [NAMES]
    for start in range(0, 240, 40):
        group = slice(start, start + 40)
        rows += [*ROWS[group], [f"g{start} Total", "", UNITS[group].sum(), SALES[group].sum()]]
    assert read_cells(write(delimited([*rows, ["Total", "", *SUMS]], ","))).frame.height == 240
    pl.DataFrame([*ROWS, ["All", None, *SUMS]], NAMES, orient="row").write_parquet(tmp_path / "t")
    assert heights(tmp_path / "t") == {240}


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ["Total", 2001, 870, 4900.5]],
        [*ROWS, ["Total Recall", "", 5000, 90_000]],
        [*ROWS, ["Average", 2001, 20, 30.5]],
        [*ROWS, ["giant", 2001, SUMS[0] + 900, SUMS[1] * 0.98]],
        [[("part", "total")[n % 2], *row[1:]] for n, row in enumerate(ROWS)],
        [[("men", "women", "Total")[n % 3], *row[1:]] for n, row in enumerate(ROWS)],
        [[f"s{n}", 2**n, 3 * 2**n, 2.0**n / 8] for n in range(20)],
        [["a", 1, 2, 3], ["b", 2, 3, 4], ["c", 3, 5, 7]],
        [[f"s{n}", 0, int(n in (3, 29)), 0] for n in range(30)],
    ],
    ids=lambda rows: str(rows[-1]),
)
def test_real_rows_stay(write, rows):
    assert heights(write(delimited([NAMES, *rows], ","))) == {len(rows)}


def test_no_row_of_a_random_table_is_taken_for_a_sum(write):
    rng = np.random.default_rng(1)
    for draw in range(90):
        shape = rng.integers(3, 30), rng.integers(1, 5)
        values = [
            rng.poisson(1, shape),
            rng.pareto(0.8, shape).round(),
            rng.normal(size=shape).round(1),
        ][draw % 3]
        path = write(delimited([list("abcd"[: shape[1]]), *values.tolist()], ","))
        assert read_cells(path).frame.height == shape[0]
