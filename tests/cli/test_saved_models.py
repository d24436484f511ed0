"""evaluate, inspect and export."""

import json
from pathlib import Path

import polars as pl
import pytest

import briskmlp
from briskmlp._export import estimators as export

RAW = Path(__file__).parents[3] / "shared" / "raw"
INDEX = json.loads((RAW / "index.json").read_bytes()) if RAW.is_dir() else []


def test_evaluate_repeats_the_scores_of_train(run, data):
    data[:170].write_csv("train.csv")
    data[170:].write_csv("test.csv")
    data[170:].write_csv("bare.csv", include_header=False)
    trained = run("train train.csv --target churn --test test.csv --preset fast -o m.mlp --json")
    for name in ("test", "bare"):
        again = run(f"evaluate m.mlp {name}.csv --json")
        assert again.err == ""
        for part in ("rows", "metrics", "baselines", "intervals", "verdict"):
            assert again.json[part] == trained.json[part]


def test_evaluate_notices_training_rows(run, model):
    assert "About 80% of these rows" in run("evaluate churn.mlp data.csv").ok().err


def test_evaluate_with_classes_that_training_lacked(run, model, data):
    data.with_columns(data["churn"].clone().scatter([0, 1], "moved")).write_csv("some.csv")
    data.with_columns(pl.col("churn") + ".").write_csv("all.csv")
    assert "the class of 2 test rows" in run("evaluate churn.mlp some.csv --report r.html").ok().err
    run("evaluate churn.mlp all.csv").refused("'yes.'", "'yes'")


def test_evaluate_needs_the_target(run, model, data):
    data.drop("churn").write_csv("new.csv")
    data.rename({"churn": "left"}).write_csv("renamed.csv")
    run("evaluate churn.mlp new.csv").refused("target", "'churn'")
    assert run("evaluate churn.mlp renamed.csv --target left --json").json["target"] == "left"


def test_evaluate_a_model_saved_from_python(run, data):
    fitted = briskmlp.TabularClassifier("fast").fit(data["spend", "plan"], data["churn"].to_numpy())
    briskmlp.save(fitted, "m.mlp")
    run("evaluate m.mlp data.csv").refused("--target", "'churn'")
    result = run("evaluate m.mlp data.csv --target churn --json").json
    accuracy = fitted.score(data["spend", "plan"], data["churn"])
    assert result["metrics"]["accuracy"] == pytest.approx(accuracy)
    assert result["baselines"]["linear"]["accuracy"] > result["baselines"]["constant"]["accuracy"]


def test_inspect_a_table(run, data):
    facts = run("inspect data.csv --json --categorical 5").json
    assert facts["rows"] == 240
    assert [(c["name"], c["kind"], c["missing"]) for c in facts["columns"]] == [
        ("id", "ignored", 0),
        ("spend", "numeric", 0),
        ("churn", "categorical", 0),
        ("plan", "categorical", 0),
        ("age", "categorical", 3),
    ]
    assert "identifier" in facts["columns"][0]["reason"]
    assert "identifier" in run("inspect data.csv").ok().out


def test_inspect_a_model_whatever_its_name(run, model):
    Path(model).rename("model.bin")
    shown = run("inspect model.bin").ok().out
    for fact in ("classification of 'churn'", "'no', 'yes'", "192 rows", "logistic", "identifier"):
        assert fact in shown


def test_export_writes_nothing_if_the_check_fails(run, model, data, monkeypatch):
    pytest.importorskip("onnxruntime")
    data.select("spend", "age", plan=pl.lit("new")).write_csv("new.csv")
    assert run("export churn.mlp -o m.onnx --check new.csv --json").json["difference"] < 1e-4
    monkeypatch.setattr(export, "onnx_difference", lambda *arguments: 0.5)
    run("export churn.mlp -o other.onnx --check new.csv").refused("0.5", "not written")
    assert {path.name for path in Path().glob("*.onnx")} == {"m.onnx"}


@pytest.mark.skipif(not INDEX, reason="the published files are not beside the repository")
@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry["file"])
def test_published_files_go_all_the_way(run, entry):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("python_calamine")
    path, markers = RAW / entry["file"], "--na-values=-200" * ("AirQuality" in entry["file"])
    flags = f"--target {entry['target_index'] + 1} {markers} --hidden 8 --epochs 5 --json"
    rows = run(f"train {flags} -o m.mlp", path).json["rows"]
    labelled = entry["rows"] - entry["missing_by_column"].get(entry["target"], 0)
    assert rows["train"] + rows["test"] == labelled
    assert run("evaluate m.mlp --json", path).json["rows"]["test"] == labelled
    assert run("predict m.mlp", path).table.height == entry["rows"]
    assert run("export m.mlp -o m.onnx --json --check", path).json["rows"] == entry["rows"]
