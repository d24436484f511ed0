"""No output of a fit shows a value that only one training row has."""

import copy
import datetime as dt
import json
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

import briskmlp
from briskmlp._table import disclosure

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
SMALL = {"hidden_layer_sizes": 8, "epochs": 3}
NAMED = {"text": ["remark"], "numeric": ["vector"], "categorical": ["street"]}
FLAGS = "--text remark --numeric vector --categorical street"
WORDS = ["late", "broken", "fine", "quick", "refund", "parcel"]
NUMBER = re.compile(rb"-?[0-9][0-9,]*(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?")


def planted(seed, rows):
    """A table of every kind of column and its target `y`. Each text with "zq" is in one row."""
    rng = np.random.default_rng(seed)

    def mostly(usual, rare):
        return [f"zq{rare}{row}x" if row % 25 == 3 else usual(row) for row in range(rows)]

    job, site = rng.integers(12, size=(2, rows))
    seconds = rng.integers(10**9, 2 * 10**9, rows)
    frame = pl.DataFrame({
        "income": rng.lognormal(10, 1, rows),
        "balance": rng.integers(10**8, 10**9, rows),
        "claim": np.where(rng.random(rows) < 0.9, 0, rng.lognormal(8, 1, rows)),
        "code": np.where(rng.random(rows) < 0.05, rng.integers(10**7, 10**8, rows), site),
        "job": [f"j{n}" for n in job],
        "street": mostly(lambda row: f"road{row % 12}", "lane"),
        "reading": mostly(lambda row: str(row % 37 / 8), "stray"),
        "joined": [dt.datetime(1970, 1, 1) + dt.timedelta(seconds=int(s)) for s in seconds],
        "remark": [" ".join(rng.choice(WORDS, 5)) + f" zqword{row}x" for row in range(rows)],
        "vector": [str(entries) for entries in rng.lognormal(5, 1, (rows, 3)).tolist()],
        "customer_id": [f"zqid{row}x" for row in range(rows)],
    })  # fmt: skip
    y = 50_000 + 8000 * rng.normal(size=(12, 12))[job, site] + 500 * rng.normal(size=rows)
    return frame.with_columns(y=y)


def secrets(frame):
    """The long numbers that only one row has."""
    numbers = frame.select(
        "income", "balance", "claim", "code", "y", pl.col("joined").dt.epoch("s")
    )
    entries = np.ravel([json.loads(text) for text in frame["vector"]]).astype(np.float32)
    values, rows = np.unique(np.append(numbers.to_numpy(), entries), return_counts=True)
    return values[(rows == 1) & (values > 50)]


def shown(content, frame, further=()):
    """The planted values that stand in `content`, as 8-byte floats or in print."""
    hidden = secrets(frame)
    texts = [text.replace(b",", b"") for text in NUMBER.findall(content)]
    texts += NUMBER.findall(content.replace(b",", b" "))
    numbers = np.sort(np.r_[-np.inf, np.array(texts, float), further, np.inf])
    is_printed = numbers[numbers.searchsorted(hidden * (1 - 1e-10))] <= hidden * (1 + 1e-10)
    found = [value for value in hidden if value.tobytes() in content]
    return [*re.findall(rb"zq[a-z]+[0-9]+x", content), *found, *hidden[is_printed]]


def shown_by_file(path, frame):
    """Knots are stored scaled, so they are turned back into their columns' units."""
    numbers = briskmlp.load(path)._model.ensemble.encoder.numbers
    knots = [knot * number.scale + number.centre for number in numbers for knot in number.knots]
    return shown(Path(path).read_bytes(), frame, knots)


def test_the_search_finds_what_is_planted():
    frame = planted(0, 60)
    assert len(shown(frame.write_csv().encode(), frame)) > 5 * 60
    assert len(shown(frame["y"].to_numpy().tobytes(), frame)) == 60


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (4, {"preset": "fast"}),
        (9, {"preset": "plain"}),
        (31, {"preset": "fast", "loss": "absolute_error"}),
        (301, {"preset": "fast", "intervals": True, "clip": False}),
        (301, {"preset": "fast", "loss": "tweedie"}),
    ],
)
def test_neither_a_file_nor_a_pickle_shows_a_row(rows, options, tmp_path):
    frame = planted(rows, rows).drop(["street", "reading"] * (rows < 30))  # few levels are named
    X, weights = frame.drop("y"), np.append(1000.0, np.ones(rows - 1))
    named = NAMED | {"categorical": ["street"] * (rows > 30), "ignore": ["customer_id"]}
    model = briskmlp.TabularRegressor(**SMALL, **named, **options)
    model.fit(X, frame["y"], weights if rows == 31 else None)
    briskmlp.save(model, path := tmp_path / "model.mlp")
    assert not shown_by_file(path, frame)
    assert not shown(pickle.dumps(model), frame)
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(briskmlp.load(path).explain(X[:2]).values).all()
        assert np.isfinite(briskmlp.load_predictor(path).predict(X)).all()


@pytest.mark.parametrize("added", [1, 2, 25, 220])
def test_nor_does_a_model_that_was_updated_and_calibrated(added, tmp_path):
    factors = np.where(np.arange(100 + added) < 100, 1, 11)  # later times, and greater targets
    frame = planted(5, len(factors)).drop("reading").with_columns(pl.col("balance", "y") * factors)
    X, y = frame.drop("y"), frame["y"]
    model = briskmlp.TabularRegressor("fast", intervals=True, **SMALL, **NAMED)
    model.fit(X[:100], y[:100], time="balance").update(X[100:], y[100:])
    for each in model, copy.deepcopy(model).calibrate(X[-20:], y[-20:]):
        briskmlp.save(each, path := tmp_path / "model.mlp")
        assert not shown_by_file(path, frame)
        with warnings.catch_warnings(action="error"):
            assert np.isfinite(briskmlp.load_predictor(path).predict(X)).all()


def test_nor_does_the_encoder():
    frame = planted(1, 200)
    encoder = briskmlp.TabularEncoder(**NAMED).fit(frame.drop("y"))
    assert not shown(pickle.dumps(encoder), frame)
    assert "street:other" in encoder.get_feature_names_out()
    with pytest.warns(briskmlp.DataWarning, match="not seen in training in 1 row"):
        encoder.transform(frame[3].with_columns(street=pl.lit("new lane")))


def test_nor_do_statistics_a_distilled_model_or_a_graph(tmp_path):
    frame = planted(2, 600)
    X, y = frame.drop("y", "remark"), frame["y"].to_numpy()
    model = briskmlp.TabularRegressor(numeric=["vector"], hidden_layer_sizes=8, epochs=6).fit(X, y)
    assert any("job & code" in name for name in model.columns_[3].derived)
    for each in (model, model.distill(X[:100])):
        briskmlp.save(each, path := tmp_path / "model.mlp")
        assert not shown_by_file(path, frame)
        (values,) = (array for name, array in load_file(path).items() if name.endswith("/values"))
        assert np.expm1(values[:-1, 0]).round().min() == disclosure.FEWEST_ROWS
    pytest.importorskip("onnx", reason="the onnx extra is not installed")
    briskmlp.to_onnx(model, path := tmp_path / "model.onnx")
    assert not shown(path.read_bytes(), frame)


@pytest.mark.parametrize("way", ["", "--stream --checkpoint saved"])
def test_nor_does_any_output_of_the_command_line(way, command, capsys):
    frame = planted(3, 400)
    frame.write_csv("table.csv")
    outputs = "--refit -o m.mlp --report r.html --json"
    command(f"train table.csv --target y --preset fast {FLAGS} {outputs} {way}")
    command("inspect m.mlp --json")
    assert not shown(capsys.readouterr().out.encode() + Path("r.html").read_bytes(), frame)
    assert not shown_by_file("m.mlp", frame)
    assert str(Path.cwd()).encode() not in Path("m.mlp").read_bytes()
    command("predict m.mlp table.csv --strict --reasons 1 -o out.csv")


def test_nor_does_a_model_from_dask(client, tmp_path):
    import dask.dataframe as dd

    from briskmlp.distributed import DaskTabularRegressor

    frame = planted(4, 400)
    table = dd.from_pandas(frame.to_pandas(), npartitions=3)
    model = DaskTabularRegressor(preset="fast", **SMALL, **NAMED).fit(
        table.drop(columns="y"), table["y"]
    )
    briskmlp.save(model, path := tmp_path / "model.mlp")
    assert not shown_by_file(path, frame)


def test_a_heavy_row_makes_no_statistic_of_its_own():
    from briskmlp._derived.statistics import Codebook, fit_statistics
    from briskmlp._table.table import Table

    table, book = Table({"code": np.arange(20.0) % 2}, 20), Codebook("code", whole=(0.0, 1.0))
    weights, y = np.append(100.0, np.ones(19)), np.arange(20.0)[:, None]
    learned = fit_statistics([(book, book)], table, y, weights, np.arange(20) % 5, [], np.arange(1))
    assert learned.derivation.columns(table).any(axis=0).tolist() == [False, True] * 10


@pytest.mark.parametrize("size", [1e-300, 1.0, 1e300])
def test_rounding_keeps_shared_values_and_covers_the_range(size):
    values = np.sort(np.append(np.random.default_rng(0).normal(size=50), [0.3] * 3)) * size
    blurred = disclosure.blurred(values, np.arange(len(values)))
    assert ((blurred == values) == (values == 0.3 * size)).all()
    assert np.median(np.abs(blurred - values)) < 0.05 * size
    (low, high), inner = disclosure.outer_range(values), disclosure.inner_range(values)
    assert -5 * size < low < values[0] < inner[0] < inner[1] < values[-1] < high < 5 * size
