"""The trace page in Chromium: its arithmetic against the reference, its controls and its layout."""

import functools
import itertools
import json
import math
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

from briskmlp import trace
from briskmlp._cli.main import main
from briskmlp._network import reference
from briskmlp._network.architecture import Architecture, Network, Objective, Optimiser, glorot
from briskmlp._report.trace_page import trace_page
from briskmlp._tracing.notation import ACTIVATIONS
from briskmlp._tracing.problems import BUILT_IN
from briskmlp._workflow import trace_problem

PROBLEMS = {name: make() for name, make in BUILT_IN.items()}
SOLVERS = ["sgd", "momentum", "nesterov", "adam", "lbfgs"]
# (problem, output, loss), in the order of the page's menu: the guide's seven, then two more.
PAIRINGS = [
    ("xor", "logistic", "log_loss"),
    ("xor", "logistic", "squared_error"),
    ("spiral", "softmax", "log_loss"),
    ("spiral", "logistic", "squared_error"),
    ("spiral", "softmax", "squared_error"),
    ("spiral", "logistic", "log_loss"),
    ("sine", "identity", "squared_error"),
    ("sine", "identity", "absolute_error"),
    ("sine", "identity", "huber"),
]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def settled(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    return page


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, as a new one costs more than most of them; and what went wrong in it."""
    page, faults = browser.new_page(offline=True), []
    page.add_init_script(path=Path(__file__).with_name("trace_page_helpers.js"))
    page.on("pageerror", faults.append)
    page.on("console", faults.append)  # which also hears of anything that the page tries to fetch
    return page, faults


@pytest.fixture
def open_problem(tab):
    """Without motion, a change of settings shows the end of the new run and does not play it."""
    page, faults = tab
    faults.clear()

    def open_it(problem="xor", width=1280, height=800, **changes):
        if problem is not None:
            problem = PROBLEMS[problem] if isinstance(problem, str) else problem
            text = trace_page(problem, problem.settings.changed(**changes))
            Path("page.html").write_text(text, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(reduced_motion="reduce")
        page.goto(Path("page.html").resolve().as_uri())
        return settled(page)

    yield open_it
    settled(page)
    assert not faults


def choose(page, **settings):
    """As a reader does, one field after another."""
    page.evaluate(
        """(settings) => {
          for (const [name, value] of Object.entries(settings)) {
            const field = document.querySelector(`#settings [name=${name}]`);
            field.value = value;
            field.dispatchEvent(new Event("change", {bubbles: true}));
          }
        }""",
        settings,
    )
    return settled(page)


def theta_shown(page):
    return np.array(settled(page).evaluate("[...session.now.theta]"))


def flat(weights, biases):
    return np.concatenate([a.ravel() for pair in zip(weights, biases, strict=True) for a in pair])


# The arithmetic


def by_the_reference(name, settings):
    """θ at the end of a run, from NumPy's random stream and `reference` alone."""
    x, y = PROBLEMS[name].x, PROBLEMS[name].y
    y = 1.0 * (y[:, None] == np.unique(y) if name == "spiral" else y[:, None])
    widths = (x.shape[1], *settings["hidden"], y.shape[1])
    architecture = Architecture(widths, settings["activation"], settings["output_activation"])
    rng = np.random.RandomState(settings["seed"])
    start = glorot(architecture, rng, np.float64)
    theta, layers = flat(start.weights, start.biases), range(len(widths) - 1)
    names = [f"{kind}.{layer}" for layer in layers for kind in ("weights", "biases")]
    ends = np.cumsum([start.parameters[name].size for name in names])

    def objective(theta, rows=slice(None)):
        parts = zip(names, np.split(theta, ends), strict=False)
        network = Network(architecture, {n: p.reshape(start.parameters[n].shape) for n, p in parts})
        loss = Objective(settings["loss"], 1.0)
        value, gradients = reference.objective_and_gradients(network, loss, x[rows], y[rows])
        return value, np.concatenate([gradients[name].ravel() for name in names])

    rule, size = settings["solver"], settings["batch_size"]
    if rule == "lbfgs":
        options = {"maxiter": settings["epochs"], "gtol": 0}
        return scipy.optimize.minimize(objective, theta, (), "L-BFGS-B", True, options=options).x
    optimiser, order, steps = Optimiser(rule, 0.9, 0.999), np.arange(len(x)), itertools.count(1)
    state = theta, 0 * theta, 0 * theta
    for epoch in range(settings["epochs"]):
        rng.shuffle(order)
        rate = settings["learning_rate"] / (1 + epoch) ** settings["decay"]
        for rows in np.split(order, range(size, len(x), size)):
            _, gradient = objective(state[0], rows)
            state = reference.update(optimiser, state[0], gradient, *state[1:], next(steps), rate)
    return state[0]


def test_every_activation_loss_and_solver_on_offer_follows_the_reference(open_problem):
    page = open_problem()
    offered = page.evaluate(
        """["activation", "solver"].map((name) => [...form.elements[name]].map((o) => o.value))"""
    )
    assert (set(offered[0]), offered[1]) == (set(ACTIVATIONS), SOLVERS)
    assert page.locator("[name=pairing] option").count() == len(PAIRINGS)
    cases = []
    for i, ((name, output, loss), activation, solver) in enumerate(
        itertools.product(PAIRINGS, ACTIVATIONS, SOLVERS)
    ):
        settings = {"output_activation": output, "loss": loss, "activation": activation}
        settings |= {
            "solver": solver,
            "hidden": [4, 3],
            "learning_rate": 0.05,
            "seed": 7**i % 2**32,
        }
        settings |= {"batch_size": 3 if name == "xor" else 50, "decay": i % 2 * 0.5}
        cases.append((name, settings | {"epochs": 5 if solver == "lbfgs" else 2}))
    found = page.evaluate(
        """(cases) => JSON.stringify(JSON.parse(cases).map(([name, settings]) => {
          const trainer = new Trainer(new Run({problem: PROBLEMS[name], settings}));
          for (const _ of trainer.advanceTo(trainer.run.total));
          return [...trainer.theta];
        }))""",
        json.dumps(cases),
    )
    for (name, settings), theta in zip(cases, json.loads(found), strict=True):
        tolerance = 1e-6 if settings["solver"] == "lbfgs" else 1e-10
        assert_allclose(
            theta, by_the_reference(name, settings), 0, tolerance, err_msg=f"{settings}"
        )


def numbers_of(step):
    """A step of `trace`, by the paths that the page gives its numbers."""

    def vectors(theta, state):
        return {name: flat(w.coefs, w.intercepts) for name, w in {"θ": theta, **state}.items()}

    update = step.update
    before, after = (
        vectors(step.before, update.state_before),
        vectors(step.after, update.state_after),
    )
    constants = {"η": update.learning_rate, "t": update.number, "n": len(step.x), "c": 1.0}
    return {
        "h": [step.x, *step.h, step.g],
        "a": [None, *step.a, step.z],
        "e": [None, *step.errors, step.delta],
        "slopes": [None, *step.slopes],
        "y": {len(step.a) + 1: step.y},
        "losses": step.losses,
        "mean": step.loss_mean,
        "gradient": flat(step.gradients.coefs, step.gradients.intercepts),
        "direction": (after["θ"] - before["θ"]) / update.learning_rate,
        "before": before,
        "after": after,
        "constants": constants | update.constants,
    }


def value_at(numbers, path):
    keys = [int(key) if key.isdecimal() else key for key in path.split(".")]
    return functools.reduce(lambda node, key: node[key], keys, numbers)


class Factor(np.ndarray):
    """@ is the page's ×: a matrix product, unless one side is a single number."""

    def __matmul__(self, other):
        return self * other if 1 in (self.size, np.size(other)) else np.matmul(self, other)

    def __rmatmul__(self, other):
        return self * other


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "tanh", "sign", "clip", "sqrt")},
    "sum": lambda values: values.sum(axis=0, keepdims=True),
    "sum_batch": lambda values: values.sum(axis=1, keepdims=True),
    "max": np.maximum,
    "gelu": lambda a: reference.activate("gelu", a)[0],
    "gelu_slope": lambda a: reference.activate("gelu", a)[1],
    "silu_slope": lambda a: reference.activate("silu", a)[1],
    "huber": lambda r, c: np.where(abs(r) <= c, r**2 / 2, c * (abs(r) - c / 2)),
}
SIGNS = {"−": "-", "×": "@", "⊙": "*", "²": "**2", "√": "sqrt", "Σ": "sum", "′": "_slope"}


def worked_out(text, numbers):
    """The formula as a reader would work it out, from the trace's unrounded numbers."""
    values = []

    def keep(match):
        rows = [[value_at(numbers, path) for path in row] for row in json.loads(match[1])]
        values.append(np.array(rows, float).view(Factor))
        return f"(v{len(values) - 1})"

    text = re.sub(r"N\((\[\[.*?\]\])\)", keep, text)
    text = text.translate(str.maketrans(SIGNS | {"[": "(", "]": ")", "\xa0": " "}))
    return eval(text, FUNCTIONS | {f"v{i}": value for i, value in enumerate(values)})


def test_every_number_of_an_update_is_the_traces_and_every_formula_works_out(open_problem):
    page = open_problem(epochs=3)
    for pairing, activation, solver, hidden, batch_size in [
        (0, "tanh", "sgd", (2,), 1),
        (0, "identity", "lbfgs", (2,), 4),
        (1, "logistic", "adam", (2,), 2),
        (2, "relu", "sgd", (3, 2), 3),
        (3, "gelu", "nesterov", (2,), 1),
        (4, "silu", "momentum", (2,), 2),
        (5, "tanh", "sgd", (), 1),
        (6, "leaky_relu", "sgd", (2,), 2),
        (7, "tanh", "sgd", (), 2),
        (8, "tanh", "adam", (), 1),
    ]:
        name, output, loss = PAIRINGS[pairing]
        settings = {"activation": activation, "solver": solver, "batch_size": batch_size}
        settings |= {"learning_rate": 0.1}
        choose(page, problem=name, pairing=pairing, **settings, hidden=",".join(map(str, hidden)))
        number = 1 if solver == "lbfgs" else 2  # the second has the optimiser's state in it
        page.fill("#update", f"{number}")
        page.press("#update", "Enter")
        problem, rng = PROBLEMS[name], np.random.RandomState(0)
        settings |= {"hidden": hidden, "loss": loss}
        settings |= {"output_activation": output} if problem.is_classification else {}
        model = problem.estimator(problem.settings.changed(**settings))
        classes = {"classes": np.unique(problem.y)} if problem.is_classification else {}
        rng.uniform(size=len(theta_shown(page)))
        order = np.arange(4) if solver == "lbfgs" else rng.permutation(len(problem.x))
        batches = [
            (problem.x[rows], problem.y[rows])
            for rows in order[: number * batch_size].reshape(number, -1)
        ]
        for batch in batches[:-1]:
            model.partial_fit(*batch, **classes)
        numbers = numbers_of(trace(model, *batches[-1], **classes))
        for notation in "unit", "matrix":
            seen = json.loads(page.evaluate("walk", notation))
            for path, text in seen["numbers"].items():
                expected = pytest.approx(value_at(numbers, path), rel=6e-4)
                assert float(text.replace("−", "-")) == expected, (pairing, path)
            assert len(seen["formulas"]) >= 6
            for working, result in seen["formulas"]:
                sides = (worked_out(side, numbers) for side in (working, result))
                assert_allclose(*sides, 1e-7, 1e-12, err_msg=working)


# Repeating a run


def write_table(rows=40):
    """Ten inputs. Column n holds each row's number, and every fourth row has no target."""
    rng, names = np.random.default_rng(0), [f"measurement number {i}" for i in range(9)]
    lines = [";".join(["n", *names, "it's kind"])]
    for row in range(1, rows + 1):
        kind = "" if row % 4 == 0 else ["it's, so", "-not"][row % 2]
        lines.append(";".join([f"{row / 10}", *map(str, rng.uniform(-2, 2, 9).round(2)), kind]))
    Path("my rows.csv").write_text("\n".join(lines))
    return ["trace", "my rows.csv", "--target", "it's kind", "--sep", ";", "-o", "page.html"]


def run_python(page, *blocks):
    names = {}
    for block in blocks:
        exec(page.text_content(block), names)
    return names


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_the_command_and_the_python_repeat_the_run(open_problem, monkeypatch, capsys):
    monkeypatch.setattr(trace_problem, "_MOST_ROWS", 20)
    assert main([*write_table(), "--drop", "2,3", "--epochs", "6"]) == 0
    page = open_problem(None)
    for settings in [
        {"seed": 2**32 - 1, "solver": "momentum", "decay": 0.5, "batch_size": 7},
        {"pairing": 4, "solver": "adam", "hidden": "3, 2", "batch_size": 999},
        {"pairing": 5, "solver": "lbfgs"},
        {"pairing": 6, "solver": "nesterov", "hidden": "0", "batch_size": 5},
        {"problem": "xor", "solver": "sgd", "hidden": "3", "decay": 0},
    ]:
        choose(page, **settings)
        if not page.evaluate("session.run.points.length"):
            page.click("#fit .area", position={"x": 30, "y": 40})
        theta = theta_shown(page)
        loss = re.search(r"loss (\S+)", page.inner_text("#progress"))[1]
        model = run_python(page, "#python")["model"]
        assert_allclose(flat(model.coefs_, model.intercepts_), theta, 0, 1e-9)
        assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(float(loss), rel=6e-4)

        command = shlex.split(page.text_content("#command"))
        assert "--point" in command
        assert page.is_hidden("#unstable")
        assert main(command[1:]) == 0
        assert capsys.readouterr().out.endswith(f" to {loss}.\n")
    shown = page.locator("#command, #verdict").all_text_contents()
    Path("repeat.html").replace("page.html")
    assert open_problem(None).locator("#command, #verdict").all_text_contents() == shown
    choose(page, problem="sine", solver="lbfgs", hidden="4", epochs=300, seed=0)
    assert page.is_visible("#unstable")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_edit_changes_the_run_from_there_on_and_is_in_the_download(open_problem):
    page, problem = open_problem(epochs=3, batch_size=4), PROBLEMS["xor"]
    page.click("#one-update")
    before, verdict = theta_shown(page), page.inner_text("#verdict")
    page.click("#next")
    page.locator("#formulas [data-weight]").nth(1).click()
    page.fill("[name=weight]", "2.5")
    edited = theta_shown(page)
    assert (np.flatnonzero(edited != before).tolist(), edited[4]) == ([4], 2.5)
    assert "2.5 ×" in page.inner_text("#formulas").replace("\xa0", " ")
    assert "without your edits" in page.inner_text("#not-repeated")
    page.keyboard.press("Escape")

    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("weights.json")
    model = run_python(page, "#python", "#python-weights")["model"]
    assert flat(model.coefs_, model.intercepts_).tolist() == edited.tolist()
    for _ in range(2):
        model.partial_fit(problem.x, problem.y)
    page.click("#to-end")
    assert_allclose(theta_shown(page), flat(model.coefs_, model.intercepts_), 0, 1e-12)
    assert page.inner_text("#verdict") != verdict
    page.click("#changes .undo-edits")
    assert settled(page).inner_text("#verdict") == verdict
    assert page.is_hidden("#not-repeated")


# The controls


def test_stepping_by_buttons_and_keys(open_problem):
    page = open_problem(epochs=2)
    heading, lit = page.locator("#heading"), page.locator(".unit.lit")
    assert page.is_disabled("#back")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    assert heading.text_content() == "Forward pass: hidden unit 2"
    assert lit.text_content().startswith("h₂")
    assert page.locator(".unit.known").count() == 4
    page.keyboard.press("Shift+ArrowRight")
    assert heading.text_content().startswith("Loss")
    page.click("[data-phase=backward]")
    page.keyboard.press("n")
    page.click("#next")
    assert page.locator(".symbols").text_content() == "∇W2 = δ\u2009hT"
    for _ in range(2):
        page.keyboard.press("Shift+ArrowRight")
    assert settled(page).input_value("#update") == "2"
    assert "1 update ·" in page.inner_text("#progress")
    page.click("#back")
    assert settled(page).input_value("#update") == "1"
    assert heading.text_content() == "Update: the biases of the hidden layer"
    page.click("#to-end")
    assert settled(page).input_value("#update") == "8"
    assert page.is_disabled("#next")


def test_a_change_trains_at_once_beside_the_pinned_run(open_problem):
    page = open_problem(epochs=2)
    page.emulate_media(reduced_motion="no-preference")
    page.click("#to-end")
    page.click("#pin")
    pinned = settled(page).inner_text("#progress")
    page.select_option("[name=activation]", "relu")
    assert page.inner_text("#play") == "Pause"
    page.get_by_role("button", name="Play").wait_for()
    now = settled(page).inner_text("#progress")
    assert now.startswith("epoch 2 ")
    assert now != pinned
    assert page.inner_text("#pinned figcaption").endswith(f"{pinned}\ntanh")
    assert page.inner_text("#fit figcaption").endswith(f"{now}\nrelu")
    assert "pinned" in page.inner_text("#loss")
    pictures = page.evaluate(
        "['fit', 'pinned'].map((id) => byId(id).querySelector('canvas').toDataURL())"
    )
    assert pictures[0] != pictures[1]


def test_divergence_is_explained_and_bad_settings_are_refused(open_problem):
    page = open_problem("sine", learning_rate=50, epochs=20)
    page.click("#to-end")
    assert "diverged" in settled(page).inner_text("#verdict")
    for phase in "loss", "backward", "update":
        page.click(f"[data-phase={phase}]")
        assert not re.search("NaN|Infinity|undefined", page.inner_html("main"))
    page.click("#lower-rate")
    verdict = settled(page).inner_text("#verdict")
    assert verdict.startswith("In 20 epochs")
    for name, value, message in [
        ("hidden", "4, x", "such as 8, 4"),
        ("hidden", "900, 900", "200,000 weights"),
        ("learning_rate", "0", "above 0"),
        ("batch_size", "1.5", "whole number"),
        ("seed", "", "whole number"),
    ]:
        good = page.input_value(f"[name={name}]")
        assert message in choose(page, **{name: value}).inner_text("#fault")
        assert page.inner_text("#verdict") == verdict
        assert not choose(page, **{name: good}).inner_text("#fault")


def test_names_from_a_file_stay_text(open_problem):
    name = "</script><img src=x>"
    labels = np.array([name, "<!--", "<!--", name])
    problem = replace(PROBLEMS["xor"], title=name, feature_names=[name, "{a}"], y=labels)
    page = open_problem(replace(problem, target_name=name), epochs=1)
    page.click("#changes [data-weight]")
    settled(page)
    for place in "h1", "#network", "#formulas", "#fit svg", "#fit figcaption", "#editor":
        assert name in page.text_content(place)
    assert page.locator("img").count() == 0


# The layout


def test_a_files_rows_keep_their_numbers_and_every_frame_fits(open_problem, monkeypatch):
    monkeypatch.setattr(trace_problem, "_MOST_ROWS", 24)
    flags = "--hidden 6,4 --solver adam --batch-size 8 --epochs 1 --steps 2"
    assert main([*write_table(), *flags.split()]) == 0
    page = open_problem(None)
    notes = page.inner_text("#notes")
    assert "10 of the 40 rows" in notes
    assert "24 of the 30 rows" in notes
    assert page.input_value("#update") == "2"
    for example in range(8):
        page.select_option("#example", index=example)
        row = re.search(r"row (\d+)", page.inner_text("#heading"))[1]
        assert float(page.locator(".result").first.inner_text()) == int(row) / 10

    page.click("[data-phase=loss]")
    names = page.locator("#network .name").all_text_contents()
    assert {"h₁(1)", "h₁(2)"} <= set(names)
    for width, height, notation in [
        (390, 844, "unit"),
        (390, 844, "matrix"),
        (1024, 768, "matrix"),
        (1920, 1080, "matrix"),
    ]:
        page.set_viewport_size({"width": width, "height": height})
        found = settled(page).evaluate("survey", notation)
        assert found["faults"] == [], (width, notation)
        assert found["least"] >= 11.9
        assert width == 390 or found["rows"] == [8]


def test_a_wide_network_is_shown_in_parts_and_trains_in_slices(open_problem):
    page = open_problem("xor", 390, 844, hidden=(300, 200), epochs=1)
    page.click("[data-notation=matrix]")
    page.click("#next")
    first = page.locator(".result tbody th").all_text_contents()
    page.locator(".result .turn").last.click()
    assert page.locator(".result tbody th").nth(1).text_content() == f"a{len(first)}(1)"
    # However long a run, its job gives way after a bounded number of examples.
    examples = page.evaluate(
        """() => {
          const settings = {...session.run.settings, output_activation: "softmax", solver: "lbfgs"};
          const run = new Run({problem: PROBLEMS.spiral, settings}), job = run.train();
          let count = 0;
          const forward = run.network.forward.bind(run.network);
          run.network.forward = (...given) => (count++, forward(...given));
          for (let turn = 0; turn < 100; turn++) job.next();
          return count;
        }"""
    )
    assert examples == 100 * math.ceil(100_000 / 61_703)
