"""What a program can see of briskmlp, gathered alike from the release and from this code."""

import contextlib
import importlib
import inspect
import io
import json
from pathlib import Path
from typing import get_args, get_type_hints

import pandas as pd
import typer

import briskmlp
from briskmlp._cli.main import app, main

FOLDER = Path(__file__).parents[1] / "fixtures" / "release_1"
MODULES = ("briskmlp", "briskmlp.plots", "briskmlp.distributed")
EUROPEAN = "--decimal , --na-values=-200 --day-first --categorical ward"
# Model: table, target and the options of `train`. Those with no options were fitted in Python.
MODELS = {
    "classifier": ("plain.csv", "grade", None),
    "regressor": ("plain.csv", "cost", None),
    "preset": ("plain.csv", "grade", "--preset fast --drop cost"),
    "hidden": ("plain.csv", "cost", "--hidden 6,3 --epochs 20 --drop grade"),
    "stream": ("plain.csv", "cost", "--preset fast --stream --drop grade"),
    "european": ("european.csv", "cost", f"--hidden 6 --epochs 20 --drop grade {EUROPEAN}"),
    "headerless": ("headerless.csv", None, "--hidden 6 --epochs 20 --no-header --target 7"),
}
VERBS = {
    "train": "train {folder}/plain.csv --target grade --hidden 3 --epochs 2 --cv 2",
    "stream": "train {folder}/plain.csv --target cost --preset fast --stream",
    "inspect": "inspect {folder}/plain.csv",
    "export": "export {folder}/hidden.mlp -o {scratch}/model.onnx --check {folder}/plain.csv",
}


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
            hint = get_type_hints(command.callback)[flag.name]
            choices = [c for h in (hint, *get_args(hint)) for c in get_args(h) if type(c) is str]
            traits = choices + [t for t in ("is_flag", "multiple") if getattr(flag, t, False)]
            for spelling in [*flag.opts, *flag.secondary_opts]:
                name = spelling if spelling.startswith("-") else f"argument {place}"
                found[f"{verb} {name}"] = traits + ["optional"] * (not flag.required)
    return found


def public(value):
    return [name for name in dir(value) if not name.startswith("_")]


def results():
    """The public attributes of what the functions return, and of fitted estimators."""
    table = pd.read_csv(FOLDER / "plain.csv")
    X, y = table[["size", "ward"]], table.grade
    classifier = briskmlp.MLPClassifier((3,), max_iter=2, tol=9, random_state=0).fit(X, y)
    tabular = briskmlp.load(FOLDER / "classifier.mlp")
    evaluation = briskmlp.evaluate(tabular, table, y)
    step = briskmlp.trace(classifier, X[:2], y[:2])
    values = {
        "MLPClassifier": classifier,
        "MLPRegressor": briskmlp.MLPRegressor(max_iter=2).fit(X, table.cost),
        "TabularEncoder": briskmlp.TabularEncoder().fit(X),
        "evaluate": evaluation,
        "trace": step,
        "check_gradients": briskmlp.check_gradients(classifier, X[:2], y[:2]),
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


def json_keys(verb, scratch):
    words = [word.format(folder=FOLDER, scratch=scratch) for word in VERBS[verb].split()]
    return sorted(key_paths(json.loads(run(*words, "--json"))))


def behaviour(name):
    """A saved model's predictions, attributes and JSON keys."""
    table, target, _ = MODELS[name]
    path, table = FOLDER / f"{name}.mlp", FOLDER / table
    model = briskmlp.load(path)
    proba = ["--proba"] if target == "grade" else []
    lines = run("predict", path, table, "--json", *proba).splitlines()[:12]
    evaluation = json.loads(
        run("evaluate", path, table, "--json", *(["--target", target] if target else []))
    )
    rows = pd.DataFrame(map(json.loads, lines))
    seen = {
        "predictions": rows.to_dict("list"),
        "attributes": [name for name in public(model) if name.endswith("_")],
        "evaluate": sorted(key_paths(evaluation)),
        "inspect": sorted(key_paths(json.loads(run("inspect", path, "--json")))),
    }
    if table.name == "plain.csv":
        X = pd.read_csv(table).drop(columns=["grade", "cost"])
        seen["predictions"]["in Python"] = model.predict(X)[:12].tolist()
    return seen
