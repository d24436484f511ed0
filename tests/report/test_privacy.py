"""No row's value, and no folder, shows in a report or in the JSON."""

import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

from briskmlp import TabularClassifier, TabularRegressor, evaluate
from briskmlp._evaluation.bins import bins_along, neighbourhoods, rounded
from briskmlp._evaluation.provenance import Provenance
from tests.report.test_evaluation_page import leaves, run

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def planted(rows):
    """A table in which every number, time, note and every tenth street is some one row's."""
    rng = np.random.default_rng(rows)
    balance, street = rng.uniform(1e9, 9e9, rows).round(), rng.integers(0, 4, rows)
    seconds = 1_700_000_000 + rng.permutation(rows) * 100_003
    return pl.DataFrame(
        {
            "balance": balance,
            "at": seconds.astype("M8[s]").astype("M8[us]"),
            "street": [f"Lane{n}End" if n % 10 == 0 else f"Road{k}" for n, k in enumerate(street)],
            "note": [f"{'late' if k else 'fine'} call qx{n}z" for n, k in enumerate(street)],
            "pay": (balance + 2e9 * street + 50 * (seconds - seconds.min())).round(),
        }
    )


def leaks(table, *outputs):
    text = re.sub(r"(?<=\d),(?=\d{3})", "", " ".join(map(str, outputs)))
    numbers = {float(each) for each in re.findall(r"(?<![\d.])\d{10,11}(?:\.\d+)?", text)}
    times = {re.sub("T", " ", each) for each in re.findall(r"\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d", text)}
    return [
        *numbers & {*table["balance"], *table["pay"]},
        *times & set(map(str, table["at"])),
        *re.findall(r"Lane\d+End|qx\d+z", text),
    ]


@pytest.mark.parametrize("rows", [12, 40, 300])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson", "log_loss"])
def test_no_planted_value_leaves_an_evaluation(rows, loss):
    table = planted(rows)
    X, y, settings = table.drop("pay"), table["pay"], {"text": ["note"], "epochs": 8}
    if loss == "log_loss":
        model, y = TabularClassifier("fast", **settings), y > y.median()
    else:
        model = TabularRegressor("fast", loss=loss, **settings)
    result = evaluate(model, X, y, report=True)
    (baselines,) = Provenance.of(result.model).baselines
    stored = [*baselines.constant, *baselines.biases, round(np.exp(baselines.log_ceiling or 0))]
    page, figures = result.report.html, result.report.figures
    assert not leaks(table, page, list(leaves(figures)), result.to_dict(), stored)
    assert min(figures["charts"].get("rows", [3])) >= 3
    assert all(case["rows"] >= 5 for case in figures["explained_rows"])
    assert len(figures["explained_rows"]) == min(result.rows["test"] // 5, 4)


def test_none_leaves_the_report_on_rows_that_have_drifted():
    old, new = planted(300), planted(200).with_columns(pl.col("balance") * 3)
    new = new.with_columns(street=pl.format("Lane{}End", pl.int_range(500, 700)))
    model = TabularRegressor("fast", epochs=2).fit(old.drop("pay", "note"), old["pay"])
    result = evaluate(model, new.drop("note"), "pay", report=True)
    figures = result.report.figures
    assert {"balance", "street"} <= {each["column"] for each in figures["drift"]["drifted"]}
    assert not leaks(pl.concat([old, new]), result.report.html, figures, result.to_dict())


def test_the_charts_of_any_estimator_still_show_the_relation():
    table = planted(1000).with_columns(pay=pl.col("balance") * 2 + 1)
    result = evaluate(LinearRegression(), table.select("balance"), table["pay"], report=True)
    charts = result.report.figures["charts"]
    (effect,) = charts["effects"]
    assert not leaks(table, result.report.html, list(leaves(charts)))
    assert (sum(charts["rows"]), len(effect["values"])) == (200, 20)
    assert charts["actual"] == pytest.approx(charts["predicted"], rel=0.01)
    assert effect["lines"][""] == pytest.approx(2 * np.array(effect["values"]), rel=0.01)


def test_no_folder_is_named(tmp_path):
    (folder := tmp_path / "layoffs").mkdir()
    data, model, page = (folder / name for name in ("t.csv", "m.mlp", "r.html"))
    table = planted(100).with_columns(pl.col("pay") > pl.col("pay").median())
    table.select("balance", "pay").write_csv(data)
    training = ["train", data, "--target", "pay", "--preset", "fast", "-o", model]
    for words in (training, ["evaluate", model, data]):
        printed = json.loads(run(*words, "--json", "--report", page))
        text = page.read_text(encoding="utf-8")
        assert "m.mlp" in text
        assert "layoffs" not in f"{text} {printed}"


@pytest.mark.parametrize("rows", [2, 3, 7, 100])
def test_bins_hold_every_row_once_and_three_at_least(rows):
    values = np.random.default_rng(rows).geometric(0.2, rows).astype(float)
    for bins in (bins_along(values, 10), neighbourhoods(np.column_stack([values, -values]))):
        assert sorted(row for each in bins for row in each) == list(range(rows)) * (rows > 2)
        assert all(len(each) >= 3 for each in bins)


def test_rounding_keeps_shared_values_and_small_differences():
    assert rounded([12345.0, 54321.0], np.array([12345.0] * 3 + [0, 54321, 9e4])) == [12345, 54300]
    assert rounded(2019.4321, np.arange(2015.0, 2025)) == 2019.43
