"""Flags do what they say, warnings reach every output, and a stopped run loses nothing."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskmlp
from briskmlp._cli import results


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train a.csv --target y --seed 1 --seed=2", "--seed"),
        ("update m.mlp a.csv -o a -o b", "--output"),
        ("train a.csv --target y -o a.mlp --output b.mlp", "--output"),
        ("inspect a.csv --header --no-header", "--header"),
        ("predict m.mlp a.csv --threshold 0.1 --threshold 0.2", "--threshold"),
        ("evaluate m.mlp a.csv --report a --report b", "--report"),
        ("export m.mlp -o m.onnx --check a --check b", "--check"),
        ("draw 2,1 -o a.svg -o b.svg", "--output"),
        ("trace xor --hidden 2 --hidden 3 -o a.html", "--hidden"),
    ],
)
def test_a_flag_for_one_value_is_given_once(run, command, named):
    run(command).refused(named, "one value", code=2)


def test_lists_and_switches_may_be_repeated(run, data):
    columns = run("inspect data.csv --drop age --drop plan --json --json").json["columns"]
    assert [column["kind"] for column in columns[-2:]] == ["ignored", "ignored"]


@pytest.mark.parametrize(
    ("command", "named", "code"),
    [
        ("train data.csv --target age --solver lbfgs --learning-rate 1", "--learning-rate", 2),
        ("train data.csv --target age --loss huber --task classification", "--loss", 2),
        ("train data.csv --target age --loss huber --categorical age", "--categorical", 1),
        ("train data.csv --target age --loss hubert", "huber, ", 2),
        ("train data.csv --target plan --text plan", "--text", 1),
        ("train data.csv --target plan --loss huber", "no numbers", 1),
        ("inspect churn.mlp --drop age", "--json", 2),
        ("export churn.mlp -o m.onnx --sep tab", "--check", 2),
        ("predict churn.mlp data.csv --json -o p.parquet", "--json", 2),
    ],
)
def test_no_flag_is_dropped_in_silence(run, model, command, named, code):
    run(command).refused(named, code=code)


@pytest.mark.parametrize("loss", ["huber", "absolute_error", "squared_error", "poisson"])
def test_a_loss_implies_the_task_and_keeps_the_ensemble(run, data, loss):
    data.with_columns(claims=pl.col("spend") // 20).write_csv("data.csv")
    run(f"train data.csv --target claims --loss {loss} --time-limit 0.1 -o m.mlp").ok()
    model = briskmlp.load("m.mlp")
    assert isinstance(model, briskmlp.TabularRegressor)
    assert (model.preset, model.loss) == ("default", loss)


@pytest.mark.parametrize("mode", ["", "--stream"])
def test_every_warning_reaches_every_output_without_cells_or_folders(run, customers, mode):
    folder = Path("secret folder").resolve()
    folder.mkdir()
    gaps = customers.with_columns(customers["churn"].clone().scatter(range(37), None))
    gaps.with_columns(w=1.0).write_csv(folder / "a.csv")
    customers.with_columns(customers["age"].cast(str).scatter(100, "Zanzibar")).write_csv("b.csv")
    flags = f"train --target churn --weight w --preset fast --test b.csv --json {mode} --report"
    ran = run(flags, folder / "r.html", "-o", folder / "m.mlp", folder / "a.csv")
    stored = run("inspect --json", folder / "m.mlp").json["evaluation"]["warnings"]
    assert "Zanzibar" in ran.err
    assert ran.json["warnings"] == stored
    assert len(stored) == ran.err.count("Warning: ")
    for shared in (ran.out, (folder / "r.html").read_text(), json.dumps(stored)):
        assert "Dropped 37 rows of a.csv" in shared
        assert "count equally" in shared
        assert "Zanzibar" not in shared
        assert "secret folder" not in shared


def test_other_verbs_give_their_warnings_in_json(run):
    Path("t.csv").write_text("day,y\n" + "".join(f"0{n}/03/2024,{n}\n" for n in range(1, 9)))
    ran = run("inspect t.csv --json")
    assert "'day'" in ran.json["warnings"][0]
    assert "/2024" in ran.err
    assert "/2024" not in ran.out


@pytest.mark.parametrize("flags", ["", "--drop patient_id", "--stream"])
def test_repeated_patients_are_named_and_scored(run, flags):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    x = rng.normal(size=(40, 3))[patient] + rng.normal(size=(400, 3)) / 20
    y = rng.normal(size=40)[patient] + rng.normal(size=400) / 10
    pl.DataFrame(x).with_columns(patient_id=patient, y=y).write_csv("t.csv")
    command = "train t.csv --target y --preset fast --json"
    (warning,) = (w for w in run(f"{command} {flags}").json["warnings"] if "--group" in w)
    grouped = run(f"{command} --group patient_id").json
    assert "--group 'patient_id'" in warning
    assert float(warning.split("and ")[2].split()[0]) == pytest.approx(
        grouped["metrics"]["rmse"], abs=0.01
    )
    assert not any("--group" in warning for warning in grouped["warnings"])


@pytest.mark.usefixtures("ctrl_c_after_one_network")
def test_ctrl_c_saves_beside_the_files_that_are_there(run, data):
    for name in ("m.mlp", "m.interrupted.mlp", "r.html"):
        Path(name).write_text("old")
    ran = run("train data.csv --target churn --preset fast -o m.mlp --report r.html")
    ran.refused("m.interrupted-2.mlp", code=130)
    assert {Path(n).read_text() for n in ("m.mlp", "m.interrupted.mlp", "r.html")} == {"old"}
    assert run("inspect m.interrupted-2.mlp --json").json["state"] == "interrupted"


@pytest.mark.parametrize(("fault", "code"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_a_finished_model_survives_its_report(run, data, monkeypatch, fault, code):
    def fail(*arguments):
        raise fault

    Path("m.mlp").write_text("old")
    monkeypatch.setattr(results, "findings_of", fail)
    assert run("train data.csv --target churn --preset fast -o m.mlp --report r.html").code == code
    assert Path("m.mlp").read_text() == "old"
    assert run("inspect m.interrupted.mlp --json").json["state"] == "scored"


@pytest.mark.skipif(os.name != "posix", reason="elsewhere SIGTERM cannot be caught")
def test_sigterm_saves_as_ctrl_c_does(run, data, monkeypatch):
    fit = briskmlp.TabularClassifier.fit

    def terminated(*arguments):
        fit(*arguments)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(briskmlp.TabularClassifier, "fit", terminated)
    run("train data.csv --target churn --preset fast -o m.mlp").refused("m.mlp", code=143)
    assert Path("m.mlp").exists()


@pytest.mark.parametrize("flags", ["", "--cv 2", "--stream"])
def test_copies_of_a_row_stay_on_one_side(run, customers, flags):
    pl.concat([customers, customers]).drop("id").write_csv("t.csv")
    (warning,) = run(f"train t.csv --target churn --preset fast --json {flags}").json["warnings"]
    assert "stayed on that row's side" in warning
