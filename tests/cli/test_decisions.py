"""The flags for losses, intervals, constraints, thresholds and distilling."""

import polars as pl
import pytest

import briskmlp

TRAIN = "train data.csv --drop id --preset fast -o model.mlp"


def test_a_threshold_and_a_constraint_are_saved_with_a_distilled_model(run, data):
    flags = "--target churn --monotone spend=-1 --threshold 30% --distill --background-rows 7"
    assert run(f"{TRAIN} {flags} --json").json["threshold"] == pytest.approx(0.3)
    model = briskmlp.load("model.mlp")
    assert (model.n_networks_, model._model.background.height) == (1, 7)
    predicted = run("predict model.mlp data.csv --proba").table
    assert ((predicted["proba_yes"] >= 0.3) == (predicted["prediction"] == "yes")).all()
    # In the data, churn rises with spend.
    higher = model.predict_proba(data.with_columns(pl.col("spend") + 15))[:, 1]
    assert (higher <= model.predict_proba(data)[:, 1] + 1e-6).all()


def test_a_distilled_model_keeps_its_loss_and_its_intervals(run, data):
    flags = "--target spend --loss tweedie --tweedie-power 1.2 --intervals --distill"
    result = run(f"{TRAIN} {flags} --json").json
    model = briskmlp.load("model.mlp")
    assert (result["loss"], model.tweedie_power, model.n_networks_) == ("tweedie", 1.2, 1)
    ranges = run("predict model.mlp data.csv --interval 0.8").table
    covered = data["spend"].is_between(ranges["lower"], ranges["upper"]).mean()
    assert 0.7 < covered < 0.97  # most of these rows were trained on


@pytest.mark.parametrize(
    ("flags", "words", "code"),
    [
        ("--target churn --monotone plan=1", ["plan", "categorical"], 1),
        ("--target churn --monotone wage=1", ["wage"], 1),
        ("--target churn --monotone spend=up", ["--monotone"], 2),
        ("--target churn --intervals", ["--intervals", "regression"], 1),
        ("--target churn --loss poisson", ["poisson"], 1),
        ("--target spend --threshold 0.3", ["--threshold"], 1),
        ("--target spend --tweedie-power 1.2", ["--loss tweedie"], 2),
    ],
)
def test_a_flag_that_does_not_fit_is_refused_by_name(run, data, flags, words, code):
    run(f"{TRAIN} {flags}").refused(*words, code=code)
