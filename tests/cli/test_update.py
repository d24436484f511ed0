"""Times and groups on the command line, and `briskmlp update`."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskmlp

TRAIN = "train old.csv --target sales --preset fast -o m.mlp"


def days(start, count, lift=0.0):
    """Ten shops' sales for some days."""
    rng, day = np.random.default_rng(start), np.repeat(np.arange(start, start + count), 10)
    price = rng.normal(size=len(day))
    return pl.DataFrame(
        {
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(each)) for each in day],
            "shop": [f"s{row % 10}" for row in range(len(day))],
            "price": price,
            "sales": 20 + (lift - 2) * price + rng.normal(size=len(day)),
        }
    )


@pytest.mark.parametrize("flags", ["", "--group shop", "--group shop --stream"])
def test_with_time_the_latest_rows_are_scored_and_then_learned(run, flags):
    days(0, 50).write_csv("old.csv")
    result = run(f"{TRAIN} --time day --json {flags}").json
    assert result["refit"]
    assert ("other groups" in result["split"]) == bool(flags)
    assert 0 < result["rows"]["test"] <= 100
    record = run("inspect m.mlp --json").json["training"]
    assert (record["rows"], record["span"]) == (500, ["2024-01-01", "2024-02-19"])
    assert (record["time"], record["group"]) == ("day", "shop" if flags else None)
    shown = run("inspect m.mlp").out
    assert all(word in shown for word in ("2024-02-19", "500 rows", briskmlp.__version__))


def test_evaluate_uses_the_models_times_and_groups(run):
    days(0, 50).write_csv("old.csv")
    run(f"{TRAIN} --time day --group shop").ok()
    (new := days(45, 10)).write_csv("new.csv")
    result = run("evaluate m.mlp new.csv --json").json
    assert any("later than 40 of these" in warning for warning in result["warnings"])
    new.drop("shop").write_csv("ungrouped.csv")
    assert run("evaluate m.mlp ungrouped.csv --json").json["intervals"] != result["intervals"]
    with pytest.warns(briskmlp.DataWarning, match="later than 40 of these"):
        python = briskmlp.evaluate(briskmlp.load("m.mlp"), new, "sales")
    assert python.intervals["network"]["rmse"] == pytest.approx(
        result["intervals"]["network"]["rmse"]
    )


def test_an_update_is_scored_against_the_old_model_and_learns_all_rows(run):
    days(0, 30).write_csv("old.csv")
    run(f"{TRAIN} --time day").ok()
    days(30, 60, lift=4).write_csv("new.csv")
    before = Path("m.mlp").read_bytes()
    result = run("update m.mlp new.csv -o new.mlp --report r.html --json").json
    assert (result["comparison"]["against"], result["rows"]["test"]) == ("better", 120)
    assert "latest" in result["split"]
    assert Path("m.mlp").read_bytes() == before
    record = run("inspect new.mlp --json").json["training"]
    assert (record["rows"], record["updates"], record["span"][1]) == (900, 1, "2024-03-30")
    days(90, 1, lift=4).write_csv("one-day.csv")
    assert "at random" in run("update new.mlp one-day.csv -o new.mlp").ok().out
    assert run("inspect new.mlp --json").json["training"]["updates"] == 2


def test_calibrating_alone_follows_a_new_base_rate(run, model, data):
    rare = data.filter((pl.col("churn") == "no") | (pl.int_range(pl.len()) % 6 == 0))
    rare.with_columns(pl.col("spend") + 0.001).write_csv("new.csv")
    run("update churn.mlp new.csv -o new.mlp --calibrate-only").ok()
    share = run("predict new.mlp new.csv --proba").table["proba_yes"].mean()
    assert share == pytest.approx((rare["churn"] == "yes").mean(), abs=0.02)


def test_calibrating_intervals_gives_the_old_coverage_too(run):
    days(0, 30).write_csv("old.csv")
    run(f"{TRAIN} --intervals").ok()
    days(30, 30, lift=4).write_csv("new.csv")
    result = run("update m.mlp new.csv -o new.mlp --calibrate-only --json").json
    old = int(result["split"].split("cover ")[1].split("%")[0]) / 100
    assert old < 0.6 < next(own["covered"] for own in result["coverage"] if own["level"] == 0.9)


@pytest.mark.parametrize("fault", ["class", "few rows", "interrupt", "report"])
def test_a_failed_update_leaves_the_model_as_it_was(run, model, data, monkeypatch, fault):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    before, words, flags = Path(model).read_bytes(), [], ""
    if fault == "class":
        data, words = data.with_columns(data["churn"].clone().scatter(7, "maybe")), ["'maybe'"]
    elif fault == "few rows":
        data, words = data.head(9), ["at least 10 rows"]
    elif fault == "report":
        flags, words = "--report churn.mlp", ["--report"]
    else:
        monkeypatch.setattr(briskmlp.TabularClassifier, "update", interrupt)
    data.write_csv("new.csv")
    run(f"update churn.mlp new.csv -o churn.mlp {flags}").refused(*words, code=1 if words else 130)
    assert [file.read_bytes() for file in Path().glob("*.mlp")] == [before]


def test_a_worse_update_does_not_replace_its_model(run, model, data, monkeypatch):
    def spoil(estimator, *arguments):
        estimator.fit(data.drop("churn"), data["churn"].replace({"yes": "no", "no": "yes"}))

    before = Path(model).read_bytes()
    monkeypatch.setattr(briskmlp.TabularClassifier, "update", spoil)
    assert "scores worse" in run("update churn.mlp data.csv -o churn.mlp").ok().err
    assert Path(model).read_bytes() == before
    assert Path("churn.worse.mlp").exists()
