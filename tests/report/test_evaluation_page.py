import contextlib
import datetime
import io
import json
import re
import shlex
import string

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier

from briskmlp import TabularClassifier, TabularRegressor, evaluate
from briskmlp._cli.main import main
from tests.report.accessibility import serious_findings

MARKUP = '<img src=x onerror="alert(1)">'
NAME = "$\\frac{ 売上 $</svg>" + "long" * 30
TARGET = "</title>" + MARKUP
TOPICS = "Billing Shipping Returns Warranty Installation Cancellation Upgrades Security Access"
LONG = [
    f"Complaints of customers about the {topic} team, passed on"
    for topic in [*TOPICS.split(), "Partners", "Recruitment", "Other"]
]
CLASSES = ["Confusion matrix", "Class by class", "ROC curve", "Precision-recall", "Calibration"]
# For each report, the flags that make it and the headings that are its own.
CASES = {
    "two": ("--weight w", [*CLASSES, "Thresholds", "Choosing one"]),
    "many": ("--drop w --class-weight balanced", [*CLASSES, "Thresholds"]),
    "number": ("--drop w --intervals", ["Predicted against actual", "Prediction intervals"]),
    "counts": ("--weight w --loss poisson --task regression", ["Predicted and actual, by band"]),
}
CLOSING = ["Permutation importance", "Effect of the leading", "A few cases", "How the columns"]
VIEWS = [("screen", 1280), ("screen", 390), ("screen", 320), ("print", 703)]  # A4 in its margins

# Text that sticks out of its cell, its section or the page, or has a word split over two lines.
FAULTY_TEXT = """() => {
  const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, holder = node.parentElement.closest("td, th, svg, section");
    if (!holder || !node.parentElement.checkVisibility()) continue;
    const box = holder.getBoundingClientRect(), range = document.createRange();
    for (const word of node.data.matchAll(/[A-Za-z0-9.,%]+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const pieces = [...range.getClientRects()], right = Math.min(box.right, innerWidth);
      if (pieces.some(piece => piece.left < box.left - 1 || piece.right > right + 1))
        faults.push("clipped: " + word[0]);
      if (pieces.length > 1 && word[0].length < 25) faults.push("broken: " + word[0]);
    }
  }
  return faults;
}"""
# Each visible cell of the matrix that counts any rows, with its row's name and its column's place.
MATRIX = """() => [...document.querySelectorAll(".confusion td:not(.none)")]
  .filter(cell => cell.checkVisibility())
  .map(cell => [
    cell.parentElement.cells[0].textContent,
    cell.cellIndex - 1,
    Number(cell.textContent.replace(",", "")),
  ])"""


def run(*words):
    with contextlib.redirect_stdout(out := io.TextIOWrapper(io.BytesIO(), encoding="utf-8")):
        assert main([str(word) for word in words]) == 0
    out.seek(0)
    return out.read()


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """For each case, its JSON and its page. Every name in the table is awkward."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("reports")
    strong, level, day = rng.normal(size=400), *rng.integers([[2], [300]], size=(2, 400))
    frame = pl.DataFrame(
        {
            "noise": rng.normal(size=400),
            NAME: strong,
            MARKUP: np.array([MARKUP, "$_{$"])[level],
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in day],
            "w": rng.uniform(0.2, 2, 400),
        }
    )
    value = 3 * strong + 2 * level + day / 100 + rng.normal(size=400)
    targets = {
        "two": np.where(value > 4, MARKUP, "$no"),
        "many": np.array(LONG)[value.argsort().argsort() * 12 // 400],
        "number": value * 1e6,
        "counts": rng.poisson(np.exp(value / 3 - 2)),
    }
    made = {}
    for case, (flags, _) in CASES.items():
        data, model, page = (folder / f"{case}.{end}" for end in ("csv", "mlp", "html"))
        frame.with_columns(pl.Series(TARGET, targets[case])).write_csv(data)
        flags = [*flags.split(), "--preset", "fast", "--json", "-o", model, "--report", page]
        made[case] = json.loads(run("train", data, "--target", TARGET, *flags)), page
    return made


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    """The same for 26 classes, made in Python."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("letters") / "letters.html"
    truth = np.append(np.zeros(300, int), np.arange(520) % 26)
    X, y = truth[:, None] + rng.normal(0, 0.5, (820, 1)), np.array([*string.ascii_uppercase])[truth]
    result = evaluate(KNeighborsClassifier(), X, y, test_size=0.5, report=path)
    return {"report": result.report.figures}, path


def faults_in(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page.evaluate(FAULTY_TEXT)


@pytest.mark.parametrize("case", CASES)
def test_the_page_is_whole_offline_and_fits(reports, open_page, case):
    found, path = reports[case]
    page = open_page(path)
    headings = "\n".join(page.locator("h2, h3").all_inner_texts())
    parts = ["Scores", "Learning curves", *CASES[case][1], *CLOSING]
    places = [headings.index(part) for part in parts]
    assert places == sorted(places)
    assert found["verdict"] in page.inner_text("#verdict")
    assert page.locator("img, script").count() == 0
    assert not re.search("https?:", path.read_text(encoding="utf-8"))
    assert MARKUP in page.inner_text("h1")
    assert page.locator(".bars th").first.inner_text() == NAME
    assert [faults_in(page, *view) for view in VIEWS] == [[]] * len(VIEWS)


@pytest.mark.parametrize("case", ["two", "number"])
def test_the_page_can_be_read_in_every_theme_and_in_large_type(reports, open_page, case):
    page = open_page(reports[case][1], 320)
    colour = "(e, name) => getComputedStyle(e)[name]"
    for scheme, forced in [("light", "none"), ("dark", "none"), ("dark", "active")]:
        page.emulate_media(color_scheme=scheme, forced_colors=forced)
        ink = page.locator("#scores").evaluate(colour, "color")
        fills = page.evaluate(
            "[...document.querySelectorAll('svg text')].map(e => getComputedStyle(e).fill)"
        )
        assert set(fills) == {ink}
        assert (int(re.findall(r"\d+", ink)[0]) > 200) == (scheme == "dark")
        assert serious_findings(page) == []
    usual = page.locator("#scores td").last.evaluate(colour, "fontSize")
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    large = page.locator("#scores td").last.evaluate(colour, "fontSize")
    assert float(large[:-2]) == pytest.approx(2 * float(usual[:-2]))
    for width in (1280, 700, 320):
        assert not [fault for fault in faults_in(page, "screen", width) if "clipped" in fault]


@pytest.mark.parametrize("case", ["many", "letters"])
def test_every_class_is_named_and_the_matrix_is_whole(reports, letters, open_page, case):
    found, path = letters if case == "letters" else reports[case]
    names, page = (
        list(string.ascii_uppercase) if case == "letters" else sorted(LONG),
        open_page(path),
    )
    counts = np.array(found["report"]["confusion"])
    due = sorted([names[i], j, count] for (i, j), count in np.ndenumerate(counts) if count)
    for view in VIEWS:
        assert not faults_in(page, *view)
        assert sorted(page.evaluate(MATRIX)) == due
        assert page.locator(".classes tbody th").all_inner_texts() == names
    assert page.locator(".confusion thead").is_visible()  # on paper it is a grid, not a list
    for k, each in enumerate(found["report"]["classes"]):
        assert each["recall"]["share"] == pytest.approx(counts[k, k] / counts[k].sum())
        assert (each["precision"]["rows"], each["precision"]["of"]) == (
            counts[k, k],
            counts[:, k].sum(),
        )
        assert each["taken_for_rows"] == np.delete(counts[k], k).max()
        assert (
            not each["taken_for"]
            or counts[k, names.index(each["taken_for"])] == each["taken_for_rows"]
        )


def test_legends_and_sentences_are_true_of_many_weighted_classes(reports, open_page):
    page = open_page(reports["many"][1])
    legend = (
        page.locator("#curves svg").first.locator("text", has_text="Complai").all_text_contents()
    )
    topics = [next(n for n in LONG if n.split()[5][:5] in text) for text in legend]
    assert len(set(topics)) == 6
    assert "rests on how well the rows are ranked" in page.inner_text("#verdict")
    assert "each of the 6 commonest classes" in page.inner_text("#effects")


def test_weights_give_one_recall(reports, open_page):
    found, path = reports["two"]
    page = open_page(path)
    recall = found["report"]["classes"][1]["recall"]
    assert recall["share"] != pytest.approx(recall["rows"] / recall["of"], abs=1e-3)
    shown = f"{recall['share']:.0%}"
    assert f"found {shown}" in page.inner_text("#verdict")
    assert page.locator(".classes td").last.inner_text().startswith(shown)
    assert page.locator(".decisions .default td").nth(2).inner_text().startswith(shown)
    assert "count each row by its weight" in page.inner_text("#classes")


def test_the_command_on_the_page_flags_the_rows_that_its_table_counts(reports, open_page):
    trained = reports["two"][1]
    model, data, path = (trained.with_suffix(end) for end in (".mlp", ".csv", ".again.html"))
    found = json.loads(
        run("evaluate", model, data, "--threshold", "20%", "--json", "--report", path)
    )
    _, *words = shlex.split(open_page(path).inner_text("pre:visible"))
    words[words.index(model.name)] = model
    answers = pl.read_csv(run(*(data if word == "NEW.csv" else word for word in words)).encode())
    flagged, table = answers["prediction"].to_numpy() == MARKUP, pl.read_csv(data)
    is_case, weights = table[:, -1].to_numpy() == MARKUP, table["w"].to_numpy()
    (row,) = (row for row in found["report"]["thresholds"] if row["in_use"])
    counts = [row[name]["rows"] for name in ("flagged", "recall", "missed", "false_alarms")]
    due = [flagged, flagged & is_case, ~flagged & is_case, flagged & ~is_case]
    assert (row["threshold"], row["cost_ratio"], counts) == (0.2, 4, list(map(sum, due)))
    assert found["report"]["confusion"][1] == [counts[2], counts[1]]
    assert found["metrics"]["recall"] == pytest.approx(
        np.average(flagged[is_case], weights=weights[is_case])
    )
    assert not row["recall"]["few"]
    assert reports["two"][0]["report"]["thresholds"][-1]["precision"]["few"]


@pytest.mark.parametrize("case", CASES)
def test_explained_cases_add_up_and_are_in_order(reports, case):
    examples = reports[case][0]["report"]["explained_rows"]
    assert [example["rows"] for example in examples] == [5] * 4
    assert examples[0]["prediction"] > examples[1]["prediction"] > examples[2]["prediction"]
    for example in examples:
        reasons = {reason["column"]: reason for reason in example["reasons"]}
        total = example["base"] + sum(reason["effect"] for reason in reasons.values())
        assert total == pytest.approx(example["prediction"], rel=1e-3, abs=1e-4)


def leaves(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield value


@pytest.mark.parametrize("case", CASES)
def test_every_figure_on_the_page_is_in_the_json(reports, open_page, case):
    found, path = reports[case]
    page, charts = open_page(path), found["report"]["charts"]
    assert page.locator("#effects svg").count() == len(charts["effects"])
    assert charts.keys() >= (
        {"roc", "precision_recall"} if "roc_auc" in found["metrics"] else {"actual"}
    )
    # Less what is the same on every page: axes, the metrics' meanings, and the bands' numbers.
    page.evaluate(
        "document.querySelectorAll('svg, .command, .scores th, .bands th').forEach(e => e.remove())"
    )
    values = list(leaves(found | {"report": found["report"] | {"charts": None}}))
    text = page.inner_text("main").replace(path.with_suffix(".mlp").name, "")
    for sentence in sorted((v for v in values if isinstance(v, str) and len(v) > 9), key=len)[::-1]:
        text = text.replace(sentence, "")
    text = re.sub(r"95% intervals|fewer than 30|6 commonest|2 levels|flag from 20%", "", text)
    numbers = np.abs([value for value in values if type(value) in (int, float)])
    shown = re.findall(r"([+−]?)(\d[\d,]*)(?:\.(\d+))?(%?)", text)
    assert len(shown) > 40
    for sign, whole, decimals, percent in shown:
        figure = float(f"{whole.replace(',', '')}.{decimals}")
        known = np.append(numbers, 100 * numbers) if sign else numbers * (100 if percent else 1)
        reach = 0.005 * figure if sign and not decimals else 0.501 * 10.0 ** -len(decimals)
        assert np.abs(known - figure).min() <= max(reach, 0.1 * (figure in (0.1, 99.9))), figure


def test_a_notebook_shows_the_table_and_the_page(open_page, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(X[:, 0] + X[:, 1] > 0, MARKUP, "$no")
    model = TabularClassifier("fast", threshold=0.3, epochs=3)
    result = evaluate(model, X, y, report=True)
    cells = [result._repr_html_(), result.report._repr_html_()]
    (notebook := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{''.join(cells)}")
    page = open_page(notebook)
    assert (
        page.locator("tbody td").first.inner_text().startswith(f"{result.metrics['accuracy']:.3f}")
    )
    assert f"{MARKUP!r} from a probability of 30%" in page.inner_text("body")
    assert page.get_attribute("iframe", "sandbox") == ""
    assert "At a threshold of 30%" in page.frames[1].inner_text("#verdict")
    assert "report" not in result.to_dict()


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (TabularClassifier, [1.0] * 10, ["a"] * 10),
        (TabularClassifier, [1.0, 2.0, 3.0], ["a", "a", "b"]),
        (TabularRegressor, np.arange(10.0), [5.0] * 10),
    ],
)
@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_a_table_with_nothing_to_learn(model, x, y):
    text = evaluate(model("fast"), {"x": x}, y, report=True).report.html
    assert "does not beat guessing" in text
    assert not re.search(r"\bnan\b", text)
