import datetime
import re

import numpy as np
import polars as pl
import pytest

from briskmlp import TabularClassifier, TabularRegressor, evaluate

MARKUP = '<img src=x onerror="alert(1)">'
NAME = "$\\frac{ 売上 $</svg>" + "long" * 30
SHARED = ["Verdict", "Scores", "Learning curves"]
CLOSING = ["Permutation importance", "Effect of the leading", "How the columns were read"]
CLASSES = ["Confusion matrix", "ROC curve", "Precision-recall", "Calibration", "Thresholds"]
PARTS = {"two": CLASSES, "many": CLASSES, "number": ["Predicted against actual", "Residuals"]}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """For each task, its evaluation and its file. Every name in the table is awkward."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("reports")
    strong, level, day = (
        rng.normal(size=400),
        rng.integers(2, size=400),
        rng.integers(300, size=400),
    )
    frame = pl.DataFrame(
        {
            "noise": rng.normal(size=400),
            NAME: strong,
            MARKUP: np.array([MARKUP, "$_{$"])[level],
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in day],
        }
    )
    value = 3 * strong + 2 * level + day / 100 + rng.normal(size=400)
    targets = {
        "two": np.where(value > 4, MARKUP, "$no"),
        "many": np.array([f"_{MARKUP} {rank * 15 // 400}" for rank in value.argsort().argsort()]),
        "number": value * 1e6,
    }
    made = {}
    for task, y in targets.items():
        model = (TabularRegressor if task == "number" else TabularClassifier)("fast")
        path = folder / f"{task}.html"
        made[task] = evaluate(model, frame, pl.Series("</title>" + MARKUP, y), report=path), path
    return made


@pytest.mark.parametrize("task", PARTS)
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole_offline_and_fits(reports, open_page, task, width):
    evaluation, path = reports[task]
    page = open_page(path, width)
    text = page.inner_text("main").lower()
    places = [text.index(part.lower()) for part in SHARED + PARTS[task] + CLOSING]
    assert places == sorted(places)
    assert evaluation.verdict.lower() in text
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("img, script").count() == 0
    assert MARKUP in page.inner_text("h1")
    assert page.locator(".bars th").first.inner_text() == NAME
    assert page.locator(".bars th").last.inner_text() == "noise" or task == "many"


def test_the_tables_agree_with_the_scores(reports, open_page):
    evaluation, path = reports["two"]
    page = open_page(path)
    cells = page.locator(".confusion tbody td").all_inner_texts()
    (kept, false_alarms), (missed, found) = np.reshape(cells, (2, 3))[:, :2].astype(int)
    rows = kept + false_alarms + missed + found
    assert (rows, (kept + found) / rows) == (80, pytest.approx(evaluation.metrics["accuracy"]))
    shares = [found + false_alarms, found, found, false_alarms] / np.array(
        [rows, found + false_alarms, found + missed, kept + false_alarms]
    )
    shown = [float(text[:-1]) / 100 for text in page.locator(".default td").all_inner_texts()]
    assert shown == pytest.approx(shares, abs=0.0051)


def test_the_file_refers_to_nothing_outside_it(reports):
    for _, path in reports.values():
        assert not re.search("https?:", path.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (TabularClassifier, [1.0] * 10, ["a"] * 10),
        (TabularClassifier, [1.0, 2.0, 3.0], ["a", "a", "b"]),
        (TabularRegressor, np.arange(10.0), [5.0] * 10),
    ],
)
@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_a_table_with_nothing_to_learn(model, x, y, tmp_path):
    evaluate(model("fast"), {"x": x}, y, report=tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "does not beat guessing" in text
    assert not re.search(r"\bnan\b", text)
