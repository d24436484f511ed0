"""Pin a release: `python -m tests.release.record release_N`, with its source on PYTHONPATH.

It saves models that between them hold every part of the file format, and records what they predict
and what a program can see. A pinned release is never recorded again.
"""

import json
import re
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd

import briskmlp
from briskmlp import TabularClassifier, TabularRegressor
from tests.release import observing

TRAINING_ROWS, NEW_ROWS = 1000, 120
COMMANDS = {
    "classes": "train {folder}/plain.csv --target grade --preset fast --cv 2 --drop vector",
    "threshold": "train {folder}/plain.csv --target risky --preset fast --threshold 30% "
    "--class-weight balanced --group chain --distill",
    "counts": "train {folder}/plain.csv --target count --preset fast --loss tweedie --intervals "
    "--task regression --time day",
    "stream": "train {folder}/plain.csv --target cost --preset fast --stream",
    "inspect": "inspect {folder}/plain.csv",
    "export": "export {folder}/pairs.mlp -o {scratch}/model.onnx --check {folder}/plain.csv",
}
RANGES = "--interval 0.8 --quantiles 0.05,0.5"
KINDS = ["a", "price", "share", "wait", "stamp", "clock", "member", "zip", "code"]
SMALL = {"hidden_layer_sizes": 4, "background_rows": 5}
# Model: the estimator, its columns, its target and the flags of `predict`.
FITTED = {
    "pairs": (
        TabularClassifier(threshold=0.3, **SMALL),
        ["a", "b", "town", "chain"],
        "risky",
        "--proba",
    ),
    "statistics": (
        TabularRegressor(intervals=True, **SMALL),
        ["a", "shop", "town", "chain"],
        "cost",
        RANGES,
    ),
    "class_statistics": (TabularClassifier(**SMALL), ["a", "shop", "chain"], "grade", "--proba"),
    "text": (
        TabularClassifier("fast", text=["note", "story"], numeric=["vector"], **SMALL),
        ["note", "story", "vector"],
        "grade",
        "--proba",
    ),
    "trend": (
        TabularRegressor(
            "fast", loss="tweedie", clip=False, intervals=True, monotone={"a": 1}, **SMALL
        ),
        ["a", "day", "member"],
        "count",
        RANGES,
    ),
    "targets": (
        TabularRegressor("fast", loss="huber", intervals=True, **SMALL),
        ["a", "b", "chain"],
        ["cost", "count"],
        "",
    ),
    "kinds": (TabularRegressor("fast", loss="absolute_error", **SMALL), KINDS, "cost", ""),
}
# Model: its columns, the flags of `train` and those of `predict`.
TRAINED = {
    "plain": (KINDS, "--target grade --hidden 6,3 --epochs 20", "--proba"),
    "lbfgs": (["a", "chain"], "--target risky --hidden 3 --solver lbfgs --epochs 9", "--proba"),
    "stream": (
        ["a", "day"],
        "--target count --preset fast --stream --loss poisson --task regression",
        "",
    ),
    "distilled": (
        ["a", "day", "chain"],
        "--target cost --preset fast --distill --intervals --monotone a=1 --time day",
        RANGES,
    ),
    "positive": (
        ["a", "b"],
        "--target risky --preset fast --positive no --threshold 20% --refit",
        "--proba",
    ),
}


def made_up_table(rows):
    rng = np.random.default_rng(0)
    a, gap, shop = rng.normal(size=rows), rng.normal(size=rows), rng.integers(100, size=rows)
    days, effect = np.arange(rows), rng.normal(size=100)[shop]
    seconds = pd.to_timedelta(rng.integers(86400 * 700, size=rows), "s")
    stamps = pd.Timestamp("2021-01-01") + seconds
    cost = a + 3 * effect + rng.normal(size=rows) / 2
    mood = np.where(cost + rng.normal(size=rows) > 0, "fine", "awful")
    words = ["parcel", "driver", "arrived", "yesterday", "without", "another", "receipt"]
    table = pd.DataFrame(
        {
            "a": (100 * a).round(2),
            "b": (100 * a + gap).round(2),
            "shop": shop,
            "town": [f"town {each % 10}" for each in shop],
            "chain": [f"chain {each // 10}" for each in shop],
            "day": (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).strftime("%F"),
            "note": [f"{word} visit {row % 7}" for row, word in enumerate(mood)],
            "story": [" ".join([word, *rng.choice(words, 14)]) for word in mood],
            "vector": [str(each) for each in rng.normal(size=(rows, 2)).round(2).tolist()],
            "price": [f"${each:,.2f}" for each in rng.lognormal(7, size=rows)],
            "share": [f"{each}%" for each in rng.integers(100, size=rows)],
            "wait": [f"{each // 60}h {each % 60}m" for each in rng.integers(600, size=rows)],
            "stamp": stamps.strftime("%FT%T") + rng.choice(["+01:00", "-05:00"], rows),
            "clock": stamps.strftime("%H:%M"),
            "member": rng.random(rows) < 0.5,
            "zip": [f"{each * 997:05}" for each in rng.zipf(1.5, rows) % 60],
            "code": rng.choice(["250.1", "250.10", "V63", "401"], rows),
        }
    )
    for column in "price", "stamp", "code", "vector":
        table.loc[rng.random(rows) < 0.1, column] = None
    return table.assign(
        cost=cost.round(2),
        count=rng.poisson(np.exp(days / 400 + a / 4)),
        risky=np.where(2 * gap + 2 * effect + a / 2 + rng.normal(size=rows) / 2 > 0, "yes", "no"),
        grade=pd.qcut(cost, 3, labels=["low", "mid", "high"]).astype(str),
    )


def write_models(folder, scratch):
    """Save each model, and return how `observing.behaviour` is to use it."""
    table, uses = made_up_table(TRAINING_ROWS + NEW_ROWS), {}
    table[TRAINING_ROWS:].to_csv(folder / "plain.csv", index=False)
    table = table[:TRAINING_ROWS]
    for name, (model, columns, target, flags) in FITTED.items():
        briskmlp.save(model.fit(table[columns], table[target]), folder / f"{name}.mlp")
        evaluate = f"--target {target}" if isinstance(target, str) else None
        uses[name] = {"table": "plain.csv", "predict": flags, "evaluate": evaluate}
    for name, (columns, options, flags) in TRAINED.items():
        source, options = f"{scratch}/{name}.csv", options.split()
        table[[*columns, options[1]]].to_csv(source, index=False)
        observing.run("train", source, *options, "-o", folder / f"{name}.mlp")
        uses[name] = {"table": "plain.csv", "predict": flags, "evaluate": ""}
    return uses


def one_list_a_line(value):
    text = json.dumps(value, indent=1)
    return re.sub(r"\n +(?=[^ ].*,?\n)(?!\".*\": |})", " ", text) + "\n"


def main(folder, scratch):
    folder.mkdir()
    expected = {
        "version": briskmlp.__version__,
        "models": {
            name: {"use": use} | observing.behaviour(folder / f"{name}.mlp", **use)
            for name, use in write_models(folder, scratch).items()
        },
        "signatures": {module: observing.signatures(module) for module in observing.MODULES},
        "flags": observing.flags(),
        "results": observing.results(),
        "json": {
            name: {"command": command, "keys": observing.json_keys(command, folder, scratch)}
            for name, command in COMMANDS.items()
        },
    }
    (folder / "expected.json").write_text(one_list_a_line(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        main(observing.FIXTURES / sys.argv[1], scratch)
