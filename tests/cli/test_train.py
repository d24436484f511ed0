import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import briskmlp
from briskmlp._model.encoder import flatten
from briskmlp._training import learner
from tests.tables import table_of

QUICK = "--hidden 4 --epochs 20"


def test_the_demo_prints_accuracy_beside_a_logistic_baseline(run, examples):
    shown = run("train --target species --preset fast", examples / "penguins.csv").ok().out
    rows = {line.split()[0]: line.split() for line in shown.splitlines() if line.strip()}
    assert "accuracy" in rows
    assert float(rows["network"][1]) > 0.9
    assert float(rows["logistic"][2]) > 0.9
    assert "No model was saved" in shown
    assert not list(Path().iterdir())


def test_json_for_classes(run, data):
    result = run(f"train data.csv --target churn --json {QUICK}").json
    assert (result["task"], result["rows"]) == ("classification", {"train": 192, "test": 48})
    for scores in (result["metrics"], *result["baselines"].values()):
        assert list(scores) == ["accuracy", "log_loss", "roc_auc"]
    assert list(result["baselines"]) == ["constant", "linear"]
    low, high = result["intervals"]["network"]["accuracy"]
    assert low < result["metrics"]["accuracy"] < high


def test_json_for_numbers_with_the_target_by_position(run, examples):
    result = run("train --target 9 --json --preset fast", examples / "concrete.csv").json
    assert (result["task"], result["target"]) == ("regression", "compressive_strength")
    assert list(result["metrics"]) == ["rmse", "mae", "r2"]
    assert result["comparison"] == {"constant": "better", "linear": "better"}


def test_python_gives_the_same_scores(run, data):
    command = run("train data.csv --target churn --drop id --preset fast --seed 3 --json").json
    model = briskmlp.TabularClassifier("fast", ignore="id", random_state=3)
    python = briskmlp.evaluate(model, data, "churn", random_state=3)
    assert (command["metrics"], command["baselines"]) == (python.metrics, python.baselines)


def test_test_rows_change_nothing_in_the_model(run, data):
    data[:180].write_csv("train.csv")
    data[180:].write_csv("one.csv")
    data[180:].with_columns(pl.col("spend") * 9, plan=pl.lit("new")).write_csv("other.csv")
    for name in ("one", "other"):
        ran = run(f"train train.csv --target churn --test {name}.csv -o {name}.mlp {QUICK}").ok()
    assert "Among the test rows: Column 'plan' has a level not seen" in ran.err
    one, other = (run(f"predict {name}.mlp data.csv --proba").out for name in ("one", "other"))
    assert one == other


@pytest.mark.parametrize(
    ("flags", "state", "rows", "said"),
    [
        ("", "scored", 192, "Saved the scored model"),
        ("--refit", "refit", 240, "Saved a refit on all 240 rows"),
        ("--cv 3", "refit", 240, "in 3 folds"),
    ],
)
def test_says_which_model_is_saved(run, data, flags, state, rows, said):
    assert said in run(f"train data.csv --target churn -o m.mlp {QUICK} {flags}").ok().out
    facts = run("inspect m.mlp --json").json
    assert (facts["state"], facts["rows"]) == (state, rows)


def test_a_split_by_group_sees_through_repeated_records(run):
    rng = np.random.default_rng(0)
    people = pl.DataFrame(rng.normal(size=(60, 8))).with_columns(
        person=np.arange(60), y=pl.Series(rng.choice(["a", "b"], 60))
    )
    visits = pl.concat([people] * 5)
    visits.with_columns(pl.col("column_0") + rng.normal(size=300) / 9).write_csv("visits.csv")
    flags = "train visits.csv --target y --json --hidden 64 --epochs 60 --cv 3"
    naive, grouped = run(f"{flags} --drop person"), run(f"{flags} --group person")
    assert naive.json["metrics"]["accuracy"] > 0.9
    assert "--group 'person'" in naive.err
    assert grouped.json["metrics"]["accuracy"] < 0.75
    assert "does not beat a constant" in grouped.json["verdict"]
    assert "--group" not in grouped.err


def test_a_split_by_time_scores_the_latest_rows(run):
    days = np.random.default_rng(0).permutation(100)
    dates = [datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in days]
    pl.DataFrame({"day": dates, "sales": days + 0.5}).write_csv("sales.csv")
    result = run(f"train sales.csv --target sales --time day --json {QUICK}").json
    assert result["baselines"]["constant"]["mae"] == pytest.approx(50)
    assert "--time 'day'" in run(f"train sales.csv --target sales {QUICK}").ok().err


def test_a_leak_is_named_and_kept(run, data):
    data.with_columns(refund=(pl.col("churn") == "yes") * pl.col("spend")).write_csv("leaky.csv")
    ran = run(f"train leaky.csv --target churn -o m.mlp {QUICK}").ok()
    assert "'refund' gives the target away" in ran.err
    assert run("inspect m.mlp --json").json["columns"][-1]["kind"] == "numeric"


def test_rows_without_a_target_or_weight_are_counted(run, data):
    holes = data.with_columns(data["churn"].clone().scatter([0, 1, 2], None), w=pl.lit(2.0))
    holes.with_columns(holes["w"].scatter([10, 11], 0)).write_csv("holes.csv")
    ran = run(f"train holes.csv --target churn --weight w --json -o m.mlp {QUICK}")
    assert sum(ran.json["rows"].values()) == 235
    assert "Dropped 3 rows" in ran.err
    assert "Dropped 2 rows" in ran.err
    assert run("predict m.mlp data.csv").table.height == 240  # the weights are no feature


@pytest.mark.parametrize(
    ("values", "flags", "task"),
    [
        ([0, 1], "", "classification"),
        ([1.0, 2.0, 3.0], "", "classification"),
        ([1, 2, 3], "--task regression", "regression"),
        ([1, 2, 3], "--numeric y", "regression"),
        ([0.5, 1.5, 2.5], "", "regression"),
        ([0.5, 1.5, 2.5], "--task classification", "classification"),
        (list(range(15)), "", "regression"),
        ([True, False], "--class-weight balanced", "classification"),
        (["007", "010"], "", "classification"),
        (["only"], "", "classification"),
        ([2.5], "", "regression"),
        ([1e200, 3e200, 2.5], "", "regression"),
    ],
)
def test_any_kind_of_target_comes_back_as_written(run, values, flags, task):
    y = (values * 60)[:60]
    pl.DataFrame({"x": np.random.default_rng(0).normal(size=60), "y": y}).write_csv("t.csv")
    assert run(f"train t.csv --target y --json -o m.mlp {QUICK} {flags}").json["task"] == task
    assert run("evaluate m.mlp t.csv --json").json["rows"]["test"] == 60
    if task == "classification":
        written = {str(value).lower().removesuffix(".0") for value in values}
        assert set(run("predict m.mlp t.csv").ok().out.split()[1:]) <= written


@pytest.mark.parametrize(
    "flags", ["--preset fast", "--hidden 0", "--cv 5 --hidden 2 --solver lbfgs"]
)
@pytest.mark.parametrize("x", [list(range(10)), [1] * 10])
def test_ten_rows_and_a_class_of_one(run, flags, x):
    pl.DataFrame({"x": x, "y": list("aaaaabbbbc")}).write_csv("t.csv")
    run(f"train t.csv --target y -o m.mlp {flags}").ok()
    assert list(briskmlp.load("m.mlp").classes_) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--target chrun", ["--target", "Did you mean 'churn'"]),
        ("--target 9", ["1 to 5"]),
        ("--target id", ["identifier", "--task"]),
        ("--target plan --task regression", ["'plan'", "should hold numbers"]),
        ("--target churn --drop spnd", ["--drop", "'spend'"]),
        ("--target churn --drop churn", ["is the target"]),
        ("--target churn --drop age --numeric age", ["--drop", "--numeric"]),
        ("--target churn --positive maybe", ["--positive", "'no', 'yes'"]),
        ("--target plan --positive pro", ["two classes"]),
        ("--target spend --class-weight balanced", ["--class-weight"]),
        ("--target spend --loss log_loss", ["--loss"]),
        ("--target churn --weight age", ["--weight", "3 rows"]),
        ("--target churn --time age", ["--time", "3 rows"]),
        ("--target churn --time plan", ["--time", "dates"]),
        ("--target churn --group plan --cv 4", ["4 groups"]),
        ("--target churn --test absent.csv", ["absent.csv"]),
        ("--target churn -o absent/m.mlp", ["-o", "no folder"]),
        ("--target churn -o .", ["-o", "folder"]),
        ("--target churn -o data.csv", ["-o", "an input"]),
        ("--target churn -o same --report same", ["--report", "-o"]),
        ("--target churn --report absent/r.html", ["--report"]),
    ],
)
def test_bad_input_is_refused_before_training(run, data, flags, words):
    assert "Training on" not in run(f"train data.csv {flags}").refused(*words).err


def test_a_class_that_appears_only_later(run):
    pl.DataFrame({"day": range(20), "y": ["fine"] * 18 + ["worn"] * 2}).write_csv("t.csv")
    ran = run(f"train t.csv --target y --time day -o m.mlp {QUICK}").ok()
    assert "lacked the class of 2 test rows" in ran.err
    assert set(run("predict m.mlp t.csv").table["prediction"]) == {"fine", "worn"}  # by the refit


def test_a_plain_networks_faults_name_flags(run, data):
    flags = "train data.csv --target spend --solver sgd --epochs 50"
    run(f"{flags} --learning-rate 1e6").refused("--learning-rate")
    warned = run(f"{flags} --learning-rate 1e-9 --hidden 1 --activation identity").ok().err
    assert "worse than a constant" in warned
    assert "scale" not in warned
    run(f"{flags} --hidden 1000000,1000000").refused("--hidden")


@pytest.mark.parametrize("levels", [2, 9, 40, 130])
def test_the_plain_network_is_an_ordinary_one_on_one_hot_levels(run, levels):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=1200), "c": [f"c{n % levels}" for n in range(1200)]})
    frame.with_columns(y=rng.integers(3, size=1200)).write_csv("t.csv")
    run("train t.csv --target y --hidden 12,4 --activation tanh --epochs 3 -o m.mlp").ok()
    saved = briskmlp.load("m.mlp")
    (network,) = saved._model.ensemble.networks
    a = flatten(saved._model.ensemble.encoder, table_of(frame, saved._model.schema), 100)
    for weights, biases in zip(network.weights, network.biases, strict=True):
        a = np.tanh(z := a @ weights + biases)
    assert saved.predict_proba(frame) == pytest.approx(softmax(z, axis=1), abs=1e-5)
    assert len(saved.loss_curve_) == 3
    assert "One plain network" in run("inspect m.mlp").out


@pytest.mark.usefixtures("ctrl_c_after_one_network")
def test_ctrl_c_saves_the_best_model_so_far(run, data):
    run("train data.csv --target churn --preset fast -o m.mlp").refused("best model", code=130)
    assert run("inspect m.mlp --json").json["state"] == "interrupted"
    assert "cross-validated" in run("evaluate m.mlp data.csv").ok().out


def test_ctrl_c_in_a_refit_saves_the_finished_model(run, data, monkeypatch):
    run("train data.csv --target churn --preset fast -o whole.mlp").ok()
    fit = briskmlp.TabularClassifier.fit

    def interrupted(estimator, source, y):
        if len(source.parts.part) == 240:
            raise KeyboardInterrupt
        fit(estimator, source, y)

    monkeypatch.setattr(briskmlp.TabularClassifier, "fit", interrupted)
    assert run("train data.csv --target churn --preset fast --refit -o cut.mlp").code == 130
    whole, cut = (run(f"predict {name}.mlp data.csv --proba").out for name in ("whole", "cut"))
    assert whole == cut


def test_a_checkpoint_in_memory_resumes_every_fold(run, data, monkeypatch):
    command = "train data.csv --target churn --preset fast --cv 2 --checkpoint run --json"
    first = run(command).json["metrics"]
    monkeypatch.setattr(learner.ThisThread, "advance", pytest.fail)
    assert run(command).json["metrics"] == first
    run(f"{command} --seed 1").refused("other settings")
