"""The trace page, driven in Chromium and compared with `trace`."""

import functools
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskmlp import MLPClassifier, MLPRegressor
from briskmlp._explain.lesson import first_steps, record_run
from briskmlp._explain.problems import BUILT_IN
from briskmlp._network.reference import activate
from briskmlp._report.trace_page import trace_page

# Clicks through one update. For each formula: its working as text in which every number or
# matrix is N(<paths>), its result, and each number as the reader sees it.
WALK = """() => {
  const pathsOf = (node) => {
    if (!node.matches(".matrix")) return [[node.dataset.path]];
    const width = Number(node.style.gridTemplateColumns.match(/\\d+/)[0]);
    const cells = [...node.children].map((cell) => cell.dataset.path);
    return Array.from({length: cells.length / width}, () => cells.splice(0, width));
  };
  const read = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.matches(".number, .matrix")) return `N(${JSON.stringify(pathsOf(node))})`;
    return (node.matches("sup") ? "**" : "") + [...node.childNodes].map(read).join("");
  };
  const seen = {formulas: [], numbers: [], headings: []}, next = document.getElementById("next");
  const update = () => document.getElementById("update").value, start = update();
  while (update() === start) {
    seen.headings.push(document.getElementById("heading").textContent);
    for (const working of document.querySelectorAll(".working"))
      seen.formulas.push([read(working), read(working.parentElement.querySelector(".result"))]);
    for (const number of document.querySelectorAll(".number"))
      seen.numbers.push([number.dataset.path, number.textContent]);
    if (next.disabled) break;
    next.click();
  }
  return seen;
}"""


def write_page(folder, problem, steps=2, **changes):
    problem = BUILT_IN[problem]() if isinstance(problem, str) else problem
    kind = MLPClassifier if problem.is_classification else MLPRegressor
    model = kind(**problem.settings | {"max_iter": 3} | changes, random_state=0)
    lesson, traced = record_run(model, problem), list(first_steps(model, problem, steps))
    path = folder / "page.html"
    path.write_text(trace_page(lesson, traced), encoding="utf-8")
    return path, lesson, [step for _, step in traced]


@functools.cache
def traced_numbers(step):
    def named(weights):
        return {"W": [coefs.T for coefs in weights.coefs], "b": weights.intercepts}

    update = step.update
    return {
        "h": [step.x, *step.h, step.g],
        "a": [*step.a, step.z],
        "e": [*step.errors, step.delta],
        "slopes": step.slopes,
        "y": step.y,
        "losses": step.losses,
        "sum": step.loss_sum,
        "mean": step.loss_mean,
        "size": len(step.x),
        "gradient": named(step.gradients),
        "before": {k: named(v) for k, v in {"θ": step.before, **update.state_before}.items()},
        "after": {k: named(v) for k, v in {"θ": step.after, **update.state_after}.items()},
        "constants": {"η": update.learning_rate, "t": update.number, "c": step.loss_parameter}
        | update.constants,
    }


def traced_value(step, path):
    keys = [int(key) if key.isdecimal() else key for key in path.split(".")]
    return functools.reduce(lambda node, key: node[key], keys, traced_numbers(step))


class Factor(np.ndarray):
    """@ is the page's ×: a matrix product, unless one side is a single number."""

    def __matmul__(self, other):
        return self * other if 1 in (self.size, np.size(other)) else np.matmul(self, other)

    def __rmatmul__(self, other):
        return self * other


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "tanh", "sign", "clip", "sqrt", "sum")},
    "max": np.maximum,
    "gelu": lambda a: activate("gelu", a)[0],
    "gelu_slope": lambda a: activate("gelu", a)[1],
    "silu_slope": lambda a: activate("silu", a)[1],
    "huber": lambda r, c: np.where(abs(r) <= c, r**2 / 2, c * (abs(r) - c / 2)),
}
SIGNS = {"−": "-", "×": "@", "⊙": "*", "²": "**2", "√": "sqrt", "Σ": "sum", "′": "_slope"}


def evaluate(text, step):
    """The formula as a reader would work it out, from the trace's unrounded numbers."""
    values = []

    def keep(match):
        rows = [[traced_value(step, path) for path in row] for row in eval(match[1])]
        values.append(np.array(rows, float).view(Factor))
        return f"v{len(values) - 1}"

    text = re.sub(r"N\((\[\[.*?\]\])\)", keep, text)
    text = text.translate(str.maketrans(SIGNS | {"[": "(", "]": ")", "\xa0": " "}))
    return eval(text, FUNCTIONS | {f"v{i}": value for i, value in enumerate(values)})


def check_update(page, step):
    seen = page.evaluate(WALK)
    for path, text in seen["numbers"]:
        assert float(text.replace("−", "-")) == pytest.approx(traced_value(step, path), rel=6e-4)
    assert len(seen["formulas"]) > 5
    for working, result in seen["formulas"]:
        assert_allclose(
            evaluate(working, step), evaluate(result, step), 1e-7, 1e-12, err_msg=working
        )
    return seen


COUNTS = replace(BUILT_IN["sine"](), y=np.arange(61) % 4 + 1.0)
CASES = {
    "xor": ("xor", {}),
    "spiral": ("spiral", {}),
    "sine": ("sine", {}),
    "deep, batch": (
        "spiral",
        {"hidden_layer_sizes": (3, 2), "batch_size": 3, "activation": "relu"},
    ),
    "adam": ("xor", {"solver": "adam", "loss": "squared_error", "activation": "logistic"}),
    "nesterov": ("spiral", {"momentum": 0.9, "loss": "squared_error", "activation": "gelu"}),
    "sigmoids": ("spiral", {"output_activation": "logistic", "hidden_layer_sizes": ()}),
    "huber": ("sine", {"loss": "huber", "activation": "leaky_relu"}),
    "absolute": ("sine", {"loss": "absolute_error", "activation": "silu"}),
    "quantile": ("sine", {"loss": "quantile", "quantile": 0.2, "activation": "identity"}),
    "poisson": (COUNTS, {"loss": "poisson"}),
    "lbfgs": ("xor", {"solver": "lbfgs"}),
}


@pytest.mark.parametrize(("problem", "changes"), CASES.values(), ids=CASES)
def test_every_number_is_the_traces_and_every_formula_works_out(
    open_page, tmp_path, problem, changes
):
    path, _, steps = write_page(tmp_path, problem, **{"hidden_layer_sizes": 2} | changes)
    page = open_page(path)
    page.evaluate("document.body.hidden = true")  # laying out every frame would take the longest
    check_update(page, steps[0])
    page.keyboard.press("n")
    page.evaluate("document.querySelector('[data-phase=forward]').click()")
    check_update(page, steps[-1])


def test_buttons_and_keys(open_page, tmp_path):
    page = open_page(write_page(tmp_path, "xor")[0])
    heading, lit = page.locator("#heading"), page.locator(".unit.lit")
    assert page.is_disabled("#back")
    assert lit.count() == 2
    page.click("#next")
    page.keyboard.press("ArrowRight")
    assert heading.text_content() == "Forward pass: hidden unit 2"
    assert lit.text_content().startswith("h₂")
    assert page.locator(".unit.known").count() == 4
    page.keyboard.press("ArrowLeft")
    assert heading.text_content() == "Forward pass: hidden unit 1"
    page.keyboard.press("Shift+ArrowRight")
    assert heading.text_content().startswith("Loss")
    page.click("text=Backward pass")
    page.click("text=Matrix")
    assert page.locator(".symbols").nth(1).text_content() == "∇W2 = δ\u2009hT"
    page.select_option("#update", "1")
    for _ in range(2):
        page.keyboard.press("Shift+ArrowRight")
    assert page.is_disabled("#next")
    page.click("#back")
    assert heading.text_content() == "Update: the weights into hidden unit 3"


@pytest.mark.parametrize(("problem", "moving"), [("xor", "#fit image"), ("sine", "#shares .curve")])
def test_the_slider_plays_the_epochs(open_page, tmp_path, problem, moving):
    path, lesson, _ = write_page(tmp_path, problem)
    page = open_page(path)
    assert page.locator(moving).count() == (4 if problem == "sine" else 1)
    pictures = set()
    for snapshot in lesson.snapshots:
        assert f"epoch {snapshot.epoch} · loss {snapshot.loss:.4g}" in page.inner_text("#progress")
        pictures.add(page.locator(moving).first.evaluate("node => node.outerHTML"))
        page.press("#epoch", "ArrowRight")
    assert len(pictures) == 4
    page.click("#play")
    assert page.inner_text("#play") == "Pause"
    page.get_by_role("button", name="Play").wait_for()
    assert page.inner_text("#progress").startswith("epoch 3")


@pytest.mark.parametrize("width", [360, 1920])
def test_a_wide_network_fits_the_screen_and_a_small_file(open_page, tmp_path, width):
    path, _, _ = write_page(tmp_path, "spiral", hidden_layer_sizes=(300, 200), batch_size=64)
    assert path.stat().st_size < 200_000
    page = open_page(path, width)
    assert "292 more" in page.text_content("#network")
    for keys in ["n", "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "n"]:
        page.keyboard.press(keys)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_names_from_a_file_stay_text(open_page, tmp_path):
    name = "</script><img src=x>"
    labels = np.array([name, "<!--", "<!--", name])
    problem = replace(BUILT_IN["xor"](), title=name, feature_names=[name, "{a}"], y=labels)
    page = open_page(write_page(tmp_path, problem)[0])
    for place in "h1", "#network", "#fit", "#fit + figcaption":
        assert name in page.text_content(place)
    assert page.locator("img").count() == 0
