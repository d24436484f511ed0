"""A report says which model and which rows each of its figures is about."""

import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

from briskmlp import TabularRegressor, evaluate
from tests.report.accessibility import serious_findings
from tests.report.test_evaluation_page import faults_in, run

FAST = "--preset", "fast"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A customer a day for 400 days: the first 300 in past.csv, the rest in new.csv."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("about")
    x, shop = rng.normal(size=400), np.arange(400) % 20
    table = pl.DataFrame(
        {
            "customer_id": [f"C{n}" for n in range(400)],
            "day": np.datetime64("2024-01-01") + np.arange(400).astype("m8[D]").astype("m8[D]"),
            "shop": [f"s{n}" for n in shop],
            "x": x,
            "churn": np.where(x + 2 * (shop % 2) - 1 + rng.normal(size=400) > 0, "yes", "no"),
        }
    )
    table[:300].write_csv(folder / "past.csv")
    table[300:].write_csv(folder / "new.csv")
    flags = ["--test", folder / "new.csv", "--time", "day", "-o", folder / "m.mlp"]
    trained(folder, "timed.html", *flags)
    return folder


def trained(folder, page, *flags):
    words = ["train", folder / "past.csv", "--target", "churn", *FAST, *flags]
    return json.loads(run(*words, "--json", "--report", folder / page))


def test_both_files_are_named_with_their_rows_and_dates(folder, open_page):
    page = open_page(folder / "timed.html")
    about = page.inner_text("#about")
    assert "300 rows of past.csv, with “day” from 2024-01-01 to 2024-10-26" in about
    assert "100 rows of new.csv, with “day” from 2024-10-27 to 2025-02-03" in about
    assert page.locator("#time svg").count() == 1
    assert "The 8 commonest of 20 levels" in page.inner_text("#effects")


def test_a_key_press_shows_the_command_of_another_threshold(folder, open_page, monkeypatch):
    page = open_page(folder / "timed.html")
    assert "--threshold 50%" in page.inner_text("pre:visible")
    page.focus(".decisions input:checked")
    page.keyboard.press("ArrowDown")
    assert "--threshold 60%" in page.inner_text("pre:visible")
    page.click("label:has-text('30%')")
    _, *words = shlex.split(page.inner_text("pre:visible").replace("NEW.csv", "new.csv"))
    monkeypatch.chdir(folder)
    answers = pl.read_csv(run(*words).encode())
    assert answers["customer_id"].to_list() == [f"C{n}" for n in range(300, 400)]
    flagged = page.inner_text("tr:has(input:checked) td small")
    assert (answers["prediction"] == "yes").sum() == int(flagged)


def test_a_saved_model_is_named_with_its_training(folder):
    run("evaluate", folder / "m.mlp", folder / "new.csv", "--report", folder / "saved.html")
    text = (folder / "saved.html").read_text(encoding="utf-8")
    assert "The model in m.mlp" in text
    assert "Its training file was past.csv" in text
    assert re.search(
        r"trained on \d{4}-\d\d-\d\d by briskmlp .* from 2024-01-01 to 2024-10-26", text
    )
    assert "Error over time" in text


def test_periods_keep_their_names_and_a_rescaled_column_is_drift():
    rng, quarter = np.random.default_rng(0), np.arange(1000) // 125
    x = rng.normal(5, 1, 1000) * np.where(quarter < 6, 1, 12)
    table = pl.DataFrame({"at": [f"{2023 + q // 4}-Q{q % 4 + 1}" for q in quarter], "x": x})
    model, y = TabularRegressor("fast", epochs=2), rng.normal(size=1000)
    report = evaluate(model, table, y, time="at", test_size=0.25, report=True).report
    assert "from 2023-Q1 to 2024-Q2" in report.html
    assert report.figures["over_time"]["times"] == ["2024-Q3", "2024-Q4"]
    assert "x" in [each["column"] for each in report.figures["drift"]["drifted"]]
    assert "Drift since training" in report.html


def test_every_section_of_a_cross_validation_names_its_models(folder, open_page):
    found = trained(folder, "folds.html", "--cv", "2", "--group", "shop")["report"]
    page = open_page(folder / "folds.html", 320)
    scopes = page.locator("section:not(#about, #columns)").locator(".scope").all_inner_texts()
    assert len(scopes) == page.locator("section").count() - 2
    assert all("the 2 folds" in text for text in scopes)
    assert page.inner_text(".folds").count("10 groups") == 4
    assert found["importance"]["rows"] == 300
    assert faults_in(page, "screen", 320) == serious_findings(page) == []


@pytest.mark.filterwarnings("ignore:Column .* gives the target away")
def test_effects_and_errors_over_time_are_those_of_every_fold():
    time, x = np.arange(900), np.random.default_rng(0).normal(size=900)
    y = np.where(time < 300, 1, 3) * x  # the first fold learns a slope of 1, and the second of 2
    figures = evaluate(
        LinearRegression(), x[:, None], y, time=time, cv=2, report=True
    ).report.figures
    (effect,) = figures["charts"]["effects"]
    assert np.polyfit(effect["values"], effect["lines"][""], 1)[0] == pytest.approx(1.5, abs=0.1)
    errors = figures["over_time"]["losses"]["network"]
    assert [np.mean(errors[:10]), np.mean(errors[10:])] == pytest.approx([2, 1], abs=0.15)
