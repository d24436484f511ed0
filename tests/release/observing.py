"""What a program can see of briskmlp, gathered alike from a release and from this code."""

import contextlib
import importlib
import inspect
import io
import json
from pathlib import Path
from typing import Annotated, get_args, get_origin

import pandas as pd
import typer

import briskmlp
from briskmlp._cli.main import app, main
from briskmlp._model.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = 12  # of each table, whose predictions are compared
MODULES = ("briskmlp", "briskmlp.plots", "briskmlp.distributed")


def run(*words):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(word) for word in words])
    out.seek(0), err.seek(0)
    assert code == 0, err.read()
    return out.read()


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [f"{p.name} {p.kind.name} {_default(p.default)}" for p in listed]


def _default(value):
    return "required" if value is inspect.Parameter.empty else repr(value)


def signatures(module_name):
    """The parameters of each public function, class and method; none for other names."""
    module, found = importlib.import_module(module_name), {}
    for name in module.__all__:
        value = getattr(module, name)
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        found[name] = parameters(value) if callable(value) and not is_error else []
        if inspect.isclass(value):
            for method, function in inspect.getmembers(value, inspect.isfunction):
                if not method.startswith("_") and not method.endswith("_request"):
                    found[f"{name}.{method}"] = parameters(function)
    return found


def flags():
    """Each verb's arguments in order, and each spelling of its flags with the choices it takes."""
    found = {}
    for verb, command in typer.main.get_command(app).commands.items():
        for place, flag in enumerate(command.params):
            hint = inspect.signature(command.callback).parameters[flag.name].annotation
            hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
            choices = [c for h in (hint, *get_args(hint)) for c in get_args(h) if type(c) is str]
            if (verb, flag.name) == ("train", "loss"):  # it takes any that is registered
                choices = [*CLASSIFICATION_LOSSES, *REGRESSION_LOSSES]
            traits = choices + [t for t in ("is_flag", "multiple") if getattr(flag, t, False)]
            for spelling in [*flag.opts, *flag.secondary_opts]:
                name = spelling if spelling.startswith("-") else f"argument {place}"
                found[f"{verb} {name}"] = traits + ["optional"] * (not flag.required)
    return found


def public(value):
    return [name for name in dir(value) if not name.startswith("_")]


def results():
    """The public attributes of what the functions return, and of fitted estimators."""
    table = pd.read_csv(FIXTURES / "release_1" / "plain.csv")
    X, y = table[["size", "ward"]], table.grade
    classifier = briskmlp.MLPClassifier((3,), max_iter=2, tol=9, random_state=0).fit(X, y)
    saved = FIXTURES / "release_1" / "classifier.mlp"
    tabular = briskmlp.load(saved)
    evaluation = briskmlp.evaluate(tabular, table, y)
    small = briskmlp.TabularRegressor("fast", epochs=1).fit(X, table.cost)
    values = {
        "MLPClassifier": classifier,
        "MLPRegressor": briskmlp.MLPRegressor(max_iter=2).fit(X, table.cost),
        "TabularRegressor": small,
        "TabularEncoder": briskmlp.TabularEncoder().fit(X),
        "explain": small.explain(X[:2]),
        "evaluate": evaluation,
        "trace": briskmlp.trace(classifier, X[:2], y[:2]),
        "check_gradients": briskmlp.check_gradients(classifier, X[:2], y[:2]),
        "predictor of classes": briskmlp.load_predictor(saved),
        "predictor of numbers": briskmlp.load_predictor(saved.with_stem("regressor")),
    }
    found = {name: public(value) for name, value in values.items()}
    return found | {"Evaluation.to_dict": sorted(key_paths(evaluation.to_dict()))}


def key_paths(value, above=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{above}[]")}
    if isinstance(value, dict):
        below = (key_paths(item, f"{above}/{key}") for key, item in value.items())
        return {f"{above}/{key}" for key in value}.union(*below)
    return set()


def json_keys(command, folder, scratch):
    words = [word.format(folder=folder, scratch=scratch) for word in command.split()]
    return sorted(key_paths(json.loads(run(*words, "--json"))))


def behaviour(path, table, predict="", evaluate=""):
    """A saved model's predictions, attributes and JSON keys.

    `predict` and `evaluate` are the flags of those commands. With None, `evaluate` is not run.
    """
    table, model = path.with_name(table), briskmlp.load(path)
    lines = run("predict", path, table, "--json", *predict.split()).splitlines()[:ROWS]
    seen = {
        "predictions": pd.DataFrame(map(json.loads, lines)).to_dict("list"),
        "attributes": [name for name in public(model) if name.endswith("_")],
        "inspect": sorted(key_paths(json.loads(run("inspect", path, "--json")))),
        "evaluate": [],
    }
    if evaluate is not None:
        scores = json.loads(run("evaluate", path, table, "--json", *evaluate.split()))
        seen["evaluate"] = sorted(key_paths(scores))
        seen["baselines"] = scores["baselines"]
    if table.name == "plain.csv":
        X = pd.read_csv(table)[:ROWS]
        seen["predictions"]["in Python"] = model.predict(X).ravel().tolist()
        served = briskmlp.load_predictor(path).predict(X.to_dict("records"))
        seen["predictions"]["served"] = served.ravel().tolist()
    return seen
