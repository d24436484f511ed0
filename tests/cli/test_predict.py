import functools
import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import briskmlp
from briskmlp._files.reading import read_batches
from briskmlp._workflow import predict as predicting


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(
        predicting, "read_batches", functools.partial(read_batches, batch_bytes=900)
    )
    monkeypatch.setattr(predicting, "_MOST_OUTPUTS", 30)


def test_rows_keep_their_order_across_batches(run, model, data, small_batches):
    ran = run("predict churn.mlp data.csv --proba --keep id,plan")
    assert ran.table.columns == ["id", "plan", "prediction", "proba_no", "proba_yes"]
    assert [line[:5] for line in ran.out.splitlines()[1:]] == data["id"].to_list()
    loaded = briskmlp.load(model)
    assert ran.table["prediction"].to_list() == loaded.predict(data).tolist()
    assert ran.table[:, 3:].to_numpy() == pytest.approx(loaded.predict_proba(data), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pl.read_csv),
        ("out[1].parquet", lambda name: pl.read_parquet(name, glob=False)),
        ("out.jsonl", pl.read_ndjson),
        ("out.tsv", functools.partial(pl.read_csv, separator="\t")),
        ("out.csv.gz", lambda name: pl.read_csv(gzip.decompress(Path(name).read_bytes()))),
    ],
)
def test_every_kind_of_output_holds_the_same(run, model, small_batches, name, read):
    command = "predict churn.mlp data.csv --proba --keep plan"
    assert run(f"{command} -o {name}").ok().out == ""
    assert_frame_equal(read(name), run(command).table)
    assert sorted(path.name for path in Path().iterdir()) == ["churn.mlp", "data.csv", name]


def test_columns_are_matched_by_name_or_without_a_header_by_place(run, model, data):
    expected = run("predict churn.mlp data.csv --proba").ok().out
    data.select("age", "plan", "spend", extra=1).write_csv("reordered.csv", separator=";")
    data.write_csv("bare.csv", include_header=False)
    data.drop("churn").write_csv("bare-features.csv", include_header=False)
    for name in ("reordered", "bare", "bare-features"):
        assert run(f"predict churn.mlp {name}.csv --proba").ok().out == expected


def test_a_header_alone_gives_a_header_alone(run, model, data):
    data.clear().write_csv("none.csv")
    assert run("predict churn.mlp none.csv --proba").ok().out == "prediction,proba_no,proba_yes\n"


def test_the_threshold_applies_to_the_positive_class_of_training(run, data):
    run("train data.csv --target churn --positive no --hidden 4 --epochs 30 -o m.mlp").ok()
    for flags, label in ("", "no"), ("--positive yes", "yes"):
        table = run(f"predict m.mlp data.csv --proba --threshold 0.8 {flags}").table
        assert (table["prediction"] == label).equals(table[f"proba_{label}"] >= 0.8)
        assert table[f"proba_{label}"].is_between(0.5, 0.8).any()


def test_a_saved_threshold_applies_unless_another_is_given(run, model):
    briskmlp.save(briskmlp.load(model).set_params(threshold=0.8), model)
    for flags, threshold in ("", 0.8), ("--threshold 20%", 0.2):
        table = run(f"predict churn.mlp data.csv --proba {flags}").table
        assert (table["prediction"] == "yes").equals(table["proba_yes"] >= threshold)


def test_reasons_are_the_largest_shapley_values(run, model, data, small_batches):
    data[:12].write_csv("few.csv")
    found = briskmlp.load(model).explain(data[:12])
    largest = np.argsort(-abs(found.values), axis=1)
    for flags, sign in ("", 1), ("--positive no", -1):
        table = run(f"predict churn.mlp few.csv --reasons 99 {flags}").table
        assert table.columns[-3:] == ["reason_3", "reason_3_value", "reason_3_effect"]
        for rank, columns in enumerate(largest.T[:3], 1):
            assert list(table[f"reason_{rank}"]) == [found.feature_names[at] for at in columns]
            effects = sign * found.values[range(12), columns]
            assert table[f"reason_{rank}_effect"].to_numpy() == pytest.approx(effects)
    assert str(table["reason_1_value"][0]) == str(data[table["reason_1"][0]][0])
    data.clear().write_csv("none.csv")
    assert run("predict churn.mlp none.csv --reasons 1").ok().out.endswith("reason_1_effect\n")


def test_of_many_classes_the_predicted_one_is_explained(run, data):
    X = data.select("spend", "age")[:40]
    fitted = briskmlp.TabularClassifier("fast", epochs=5).fit(X, data["plan"][:40])
    briskmlp.save(fitted, "m.mlp")
    X.write_csv("few.csv")
    table, probabilities = run("predict m.mlp few.csv --reasons 2").table, fitted.predict_proba(X)
    base = fitted.explain(X[:1]).base_values[0][probabilities.argmax(axis=1)]
    total = (table["reason_1_effect"] + table["reason_2_effect"]).to_numpy()
    assert base + total == pytest.approx(probabilities.max(axis=1), abs=1e-6)


def test_ranges_are_those_of_the_estimator(run, data):
    X, y = data.select("plan", "age"), data["spend"]
    fitted = briskmlp.TabularRegressor("fast", epochs=2, intervals=True, background_rows=0)
    briskmlp.save(fitted.fit(X, y), "m.mlp")
    command = "predict m.mlp data.csv --interval 0.8 --quantiles 0.25,0.5"
    table = run(command).table
    assert table.columns == ["prediction", "lower", "upper", "quantile_0.25", "quantile_0.5"]
    assert table[:, 1:3].to_numpy() == pytest.approx(fitted.predict_interval(X, 0.8))
    assert table[:, 3:].to_numpy() == pytest.approx(fitted.predict_quantiles(X, [0.25, 0.5]))
    run("predict m.mlp data.csv --reasons 1").refused("--reasons", "--background-rows")
    run("predict m.mlp data.csv --quantiles 0.1,x").refused("--quantiles", code=2)
    run("predict m.mlp data.csv --interval 90").refused("--interval", code=2)
    data.clear().write_csv("data.csv")
    assert run(command).table.columns == table.columns


def test_surprises_are_added_up_or_refused(run, model, data, small_batches):
    data.with_columns(pl.col("spend") * 100, plan=pl.lit("gold")).write_csv("odd.csv")
    warned = run("predict churn.mlp odd.csv").ok().err
    assert warned.count("240 rows") == warned.count("Warning") == 2
    Path("out.csv").write_text("earlier")
    run("predict churn.mlp odd.csv --strict -o out.csv").refused("'spend'", "'gold'", "--strict")
    assert Path("out.csv").read_text() == "earlier"


def test_text_is_no_formula_in_a_spreadsheet(run, model, data):
    notes = ["=1+1", "@x", "-2+3", "-1.5", "+", "a=b", None]
    data[:7].with_columns(pl.Series("=note", notes)).write_csv("notes.csv")
    table = run("predict churn.mlp notes.csv --keep =note").table
    assert table["'=note"].to_list() == ["'=1+1", "'@x", "'-2+3", "-1.5", "+", "a=b", None]
    run("predict churn.mlp notes.csv --keep =note -o out.parquet").ok()
    assert pl.read_parquet("out.parquet")["=note"].to_list() == notes


def test_bad_input(run, model, data):
    data.drop("plan").write_csv("short.csv")
    data.with_columns(prediction=1).write_csv("scored.csv")
    Path("cut.mlp").write_bytes(Path(model).read_bytes()[:-9])
    run("predict churn.mlp short.csv").refused("'plan'")
    run("predict chrun.mlp data.csv").refused("Did you mean 'churn.mlp'")
    run("predict data.csv churn.mlp").refused("not a briskmlp model")
    run("predict cut.mlp data.csv").refused("cut short")
    run("predict churn.mlp data.csv --keep idd").refused("--keep", "'id'")
    run("predict churn.mlp scored.csv --keep prediction").refused("--keep")
    run("predict churn.mlp data.csv -o data.csv").refused("an input")
    run("predict churn.mlp data.csv -o out.xlsx").refused(".parquet")
    run("predict churn.mlp data.csv --threshold 50").refused("--threshold", code=2)
    run("predict churn.mlp data.csv --interval 0.9").refused("--interval", "--proba")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("kind", "y", "columns"),
    [
        (briskmlp.MLPClassifier, np.arange(30) % 3, ["prediction"]),
        (
            briskmlp.MLPClassifier,
            np.eye(2, dtype=int)[[0, 1] * 15],
            ["prediction_0", "prediction_1"],
        ),
        (briskmlp.MLPRegressor, np.arange(30) / 30, ["prediction"]),
        (briskmlp.MLPRegressor, np.eye(2)[[0, 1] * 15], ["prediction_0", "prediction_1"]),
    ],
)
def test_the_drop_in_estimators_files_work_too(run, named, kind, y, columns):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), ["a", "b"])
    X = frame if named else frame.to_numpy()
    fitted = kind(hidden_layer_sizes=(3,), max_iter=3, random_state=0).fit(X, y)
    briskmlp.save(fitted, "m.mlp")
    frame.write_csv("t.csv", include_header=named)
    table = run("predict m.mlp t.csv").table
    assert table.columns == columns
    assert table.to_numpy().squeeze() == pytest.approx(fitted.predict(X))
    assert kind.__name__ in run("inspect m.mlp").ok().out
    if kind is briskmlp.MLPRegressor:
        run("predict m.mlp t.csv --proba").refused("--proba")
        run("predict m.mlp t.csv --quantiles 0.5").refused("--quantiles", "--intervals")
    run("predict m.mlp t.csv --reasons 1").refused("--reasons", kind.__name__)
    if y.ndim == 1:
        frame.with_columns(y=y).write_csv("known.csv", include_header=named)
        assert run("evaluate m.mlp known.csv --json").json["rows"] == {"train": None, "test": 30}


@pytest.mark.usefixtures("small_batches")
def test_a_later_batch_cannot_quietly_overturn_a_guess(run):
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 1, 30), eager=True).alias("day")
    briskmlp.save(
        briskmlp.TabularRegressor("fast", epochs=1).fit(days.to_frame(), range(30)), "m.mlp"
    )
    Path("t.csv").write_text("day,n\n" + "03/04/2024,1\n" * 400 + "25/04/2024,1\n")
    run("predict m.mlp t.csv -o out.csv").refused("read otherwise", "--day-first")
    run("predict m.mlp t.csv -o out.csv --day-first").ok()
