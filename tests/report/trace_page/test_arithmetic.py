"""The trace page's numbers: against the reference, as printed, and repeated in Python."""

import functools
import io
import itertools
import json
import re
import shlex
import sys
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

from briskmlp import trace
from briskmlp._cli import trace as command
from briskmlp._cli.main import main
from briskmlp._network import reference
from briskmlp._network.architecture import Architecture, Network, Objective, Optimiser, glorot
from briskmlp._tracing.notation import ACTIVATIONS
from briskmlp._workflow import trace_problem
from tests.report.trace_page.helpers import (
    EXAMPLES,
    PROBLEMS,
    choose,
    flat,
    settled,
    theta_shown,
    write_table,
)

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


def read_printed(text):
    return float(text.replace("−", "-"))


def worked_out(text, read):
    """The formula as a reader would work it out, with `read` to give each of its numbers."""
    values = []

    def keep(match):
        rows = [list(map(read, row)) for row in json.loads(match[1])]
        values.append(np.array(rows, float).view(Factor))
        return f"(v{len(values) - 1})"

    text = re.sub(r"N\((\[\[.*?\]\])\)", keep, text)
    text = text.translate(str.maketrans(SIGNS | {"[": "(", "]": ")", "\xa0": " "}))
    return eval(text, FUNCTIONS | {f"v{i}": value for i, value in enumerate(values)})


def go_to(page, **state):
    """Change the page's address, which is quicker than its form."""
    page.evaluate(
        """(query) => new Promise((loaded) => {
          addEventListener("hashchange", () => loaded(), {once: true});
          location.hash = query;
        })""",
        urlencode(state),
    )
    return settled(page)


def test_every_number_of_an_update_is_the_traces_and_every_formula_works_out(open_problem):
    page = open_problem(epochs=1)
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
        settings |= {"learning_rate": 0.1, "hidden": hidden, "loss": loss, "epochs": 3}
        settings |= {"output_activation": output} if name != "sine" else {}
        number = 1 if solver == "lbfgs" else 2  # the second has the optimiser's state in it
        go_to(page, data=name, **settings | {"hidden": ",".join(map(str, hidden))})
        page.fill("#update", f"{number}")
        page.press("#update", "Enter")
        problem, rng = PROBLEMS[name], np.random.RandomState(0)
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
        read = functools.partial(value_at, numbers)
        for notation in "unit", "matrix":
            seen = json.loads(page.evaluate("walk", notation))
            for path, text in seen["numbers"].items():
                expected = pytest.approx(value_at(numbers, path), rel=6e-4)
                assert read_printed(text) == expected, (pairing, path)
            assert len(seen["formulas"]) >= 6
            for working, result in seen["formulas"]:
                sides = (worked_out(side, read) for side in (working, result))
                assert_allclose(*sides, 1e-7, 1e-12, err_msg=working)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("xor", {"solver": "adam", "learning_rate": 0.3, "epochs": 60}),
        ("xor", {"activation": "gelu", "solver": "lbfgs"}),
        ("xor", {"activation": "relu", "epochs": 1, "edit": "0,8,45"}),  # a bias that makes g 1
        ("spiral", {"activation": "leaky_relu", "epochs": 1, "edit": "0,14,60"}),
        ("spiral", {"activation": "silu", "loss": "squared_error", "learning_rate": 1}),
        ("sine", {"loss": "huber", "solver": "momentum", "batch_size": 1}),
    ],
)
def test_the_rounded_numbers_work_out_as_printed(open_problem, name, changes):
    settings = {"hidden": 2, "batch_size": 4, "epochs": 20, "after": "end"} | changes
    page = open_problem(address=f"#{urlencode({'data': name} | settings)}")
    page.click("[data-phase=loss]")
    assert ("worked out from z" in page.inner_text("#definitions")) == ("edit" in changes)
    assert "≈" in page.inner_text("#formulas")
    for notation in "unit", "matrix":
        for working, result in json.loads(page.evaluate("walk", notation))["printed"]:
            # log(1 + 1e-20) is beyond float64 here, though it is printed truly.
            margin = 1e-15 if "log" in working else 1e-300
            with np.errstate(over="ignore"):
                sides = [worked_out(side, read_printed) for side in (working, result)]
            assert_allclose(*sides, 3e-3, margin, equal_nan=False, err_msg=working)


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
        {"problem": "spiral", "pairing": 5, "solver": "lbfgs"},
        {"problem": "sine", "solver": "nesterov", "hidden": "0", "batch_size": 5},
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
    page.keyboard.type("2.5")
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


def test_the_examples_in_the_help_end_where_their_pages_do(open_problem, capsys):
    examples = re.findall(r"^ +briskmlp (trace .*) -o", command.trace.__doc__, re.MULTILINE)
    assert len(examples) == 4
    for example in examples:
        arguments = [str(EXAMPLES / w) if w.endswith(".csv") else w for w in example.split()]
        assert main([*arguments, "-o", "page.html"]) == 0
        printed = capsys.readouterr()
        page = open_problem(None)
        assert printed.out.removeprefix("The").rstrip(".\n") in page.inner_text("#verdict")
        assert page.is_hidden("#unstable")
        assert "rounding" not in printed.err


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_page_made_from_standard_input_is_repeated_from_itself(open_problem, monkeypatch):
    piped = io.TextIOWrapper(io.BytesIO((EXAMPLES / "penguins.csv").read_bytes()))
    monkeypatch.setattr(sys, "stdin", piped)
    assert main(["trace", "-", "--target", "species", "--epochs", "2", "-o", "page.html"]) == 0
    page = open_problem(None)
    page.click("#add-point")
    model = run_python(settled(page), "#python")["model"]
    assert_allclose(flat(model.coefs_, model.intercepts_), theta_shown(page), 0, 1e-9)
    parts = page.locator("h1, #verdict, #notes, #fit")
    shown = parts.all_text_contents()
    assert main(shlex.split(page.text_content("#command"))[1:]) == 0
    Path("repeat.html").replace("page.html")
    open_problem(None).click("#to-end")
    settled(page)
    assert parts.all_text_contents() == shown
