"""Several targets, from `--target a,b` to the columns that `predict` writes."""

import numpy as np
import polars as pl
import pytest

import briskmlp

TRAIN = "train t.csv --preset fast -o m.mlp --json"


@pytest.fixture
def table(run):
    rng = np.random.default_rng(0)
    (a, b), noise = rng.normal(size=(2, 400)), rng.normal(size=(2, 400)) / 3
    frame = pl.DataFrame({"a": a, "heat": a + noise[0], "b": b, "cool": b - a + noise[1]})
    frame = frame.with_columns(
        cool=pl.when(pl.int_range(400) % 2 == 0).then("cool"), big=(pl.col("heat") > 0).cast(int)
    )
    frame = frame.with_columns(
        risk=(pl.col("cool") > 0).replace_strict({True: "up", False: "down"})
    )
    frame.write_csv("t.csv")
    return frame


@pytest.mark.parametrize("flags", ["heat,cool", "2 --target cool --stream"])
def test_several_numbers(run, table, flags):
    result = run(f"{TRAIN} --drop big,risk --intervals --target {flags}").json
    assert sum(result["rows"].values()) == 400
    assert [own["comparison"]["constant"] for own in result["targets"].values()] == ["better"] * 2
    out = run("predict m.mlp t.csv --interval 0.8 --reasons 1").table
    assert {"lower_heat", "upper_cool", "reason_cool_1"} < set(out.columns)
    own = briskmlp.load("m.mlp").predict(table)
    assert out.select("prediction_heat", "prediction_cool").to_numpy() == pytest.approx(own)
    assert (out["lower_cool"] <= out["prediction_cool"]).all()
    table.write_csv("bare.csv", include_header=False)
    assert list(run("evaluate m.mlp bare.csv --json").json["targets"]) == ["heat", "cool"]
    assert list(run("update m.mlp t.csv -o n.mlp --json").json["targets"]) == ["heat", "cool"]


@pytest.mark.parametrize("flags", ["--cv 2", "--stream"])
def test_several_labels_keep_their_own_classes(run, table, flags):
    run(f"{TRAIN} --drop heat,cool --target big,risk --threshold 0.4 --report r.html {flags}").ok()
    out = run("predict m.mlp t.csv --proba --reasons 1").table
    assert (out["prediction_big"] == table["big"]).mean() > 0.8
    assert (out["prediction_risk"] == table["risk"]).mean() > 0.8
    assert ((out["proba_risk"] >= 0.4) == (out["prediction_risk"] == "up")).all()
    assert "reason_big_1" in out.columns
    assert "Classes of 'risk': 'down', 'up'." in run("inspect m.mlp").ok().out
    assert list(run("evaluate m.mlp t.csv --json").json["targets"]) == ["big", "risk"]
    run("update m.mlp t.csv -o n.mlp").ok()
    run("export m.mlp -o m.onnx --check t.csv").ok()


def test_a_model_from_python_finds_its_targets_by_name(run, table):
    model = briskmlp.TabularRegressor("fast", epochs=5)
    briskmlp.save(model.fit(table["a", "b"], table["cool", "heat"]), "m.mlp")
    assert list(run("evaluate m.mlp t.csv --json").json["targets"]) == ["cool", "heat"]
    with pytest.warns(briskmlp.DataWarning, match="trained on"):
        assert list(briskmlp.evaluate(model, table, ["heat", "cool"]).targets) == ["cool", "heat"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("heat,risk", ["numbers ('heat')", "classes ('risk')"]),
        ("heat,heat", ["--target", "'heat'"]),
        ("big,risk --positive up", ["--positive"]),
        ("heat,cool --weight cool", ["--weight"]),
        ("heat,cold", ["'cold'"]),
    ],
)
def test_targets_that_cannot_go_together_are_named(run, table, flags, words):
    run(f"{TRAIN} --target {flags}").refused(*words)
