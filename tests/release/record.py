"""Write the fixtures: `python -m tests.release.record`, with the release on PYTHONPATH."""

import json
import re
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd

import briskmlp
from tests.release import observing
from tests.release.observing import FOLDER


def write_tables(rows=150):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    table = pd.DataFrame(
        {
            "size": rng.normal(size=rows).round(2),
            "dose": np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(2, size=rows).round(2)),
            "ward": rng.integers(1, 6, rows),
            "town": rng.choice(["Ås", "Bern", "Cork", None], rows),
            "member": rng.random(rows) < 0.5,
            "day": days,
        }
    )
    table["cost"] = (3 * table["size"] + table.ward % 2 + table.member + days.month / 6).round(2)
    table.to_csv(FOLDER / "headerless.csv", index=False, header=False)
    table["grade"] = pd.qcut(table.cost, 3, labels=["low", "mid", "high"])
    table.to_csv(FOLDER / "plain.csv", index=False)
    table.fillna({"dose": -200}).to_csv(
        FOLDER / "european.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y"
    )


def write_models():
    """The presets' networks are narrowed, to keep the files small."""
    from briskmlp._training import recipe

    recipe.replace = lambda old, **changes: replace(old, **changes | {"hidden": (8, 8)})
    for name, (table, target, options) in observing.MODELS.items():
        path = FOLDER / f"{name}.mlp"
        if options is None:
            rows = pd.read_csv(FOLDER / table)
            kind = briskmlp.TabularClassifier if target == "grade" else briskmlp.TabularRegressor
            X = rows.drop(columns=["grade", "cost"])
            briskmlp.save(kind("fast").fit(X, rows[target]), path)
        else:
            named = ["--target", target] if target else []
            observing.run("train", FOLDER / table, *named, *options.split(), "-o", path)


def one_list_a_line(value):
    text = json.dumps(value, indent=1)
    return re.sub(r"\n +(?=[^ ].*,?\n)(?!\".*\": |})", " ", text) + "\n"


if __name__ == "__main__":
    write_tables()
    write_models()
    with tempfile.TemporaryDirectory() as scratch:
        expected = {
            "signatures": {module: observing.signatures(module) for module in observing.MODULES},
            "flags": observing.flags(),
            "results": observing.results(),
            "json": {verb: observing.json_keys(verb, scratch) for verb in observing.VERBS},
            "models": {name: observing.behaviour(name) for name in observing.MODELS},
        }
    (FOLDER / "expected.json").write_text(one_list_a_line(expected))
