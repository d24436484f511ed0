"""What fit accepts, predict accepts; and a prediction depends on its row's values alone."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import briskmlp
from tests.laws.generated import NAMED, features, for_text_files, target

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
KINDS = ("numeric", "categorical", "datetime", "text", "list", "ignored")
SMALL = {"preset": "fast", "hidden_layer_sizes": 8, "epochs": 3, "background_rows": 0}


def fitted(X, y, **options):
    kind = briskmlp.TabularRegressor if y.dtype.is_float() else briskmlp.TabularClassifier
    return kind(**SMALL, **options).fit(X, y)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("seed", range(8))
def test_whatever_fit_accepts_predict_accepts(seed):
    table, rows = features(seed, 250), [3, 12, 40, 150][seed % 4]
    X = table if seed % 3 else for_text_files(table).cast(pl.String)
    model = fitted(X[:rows], target(table[:rows], seed > 3))
    for given in (X[:rows], X[rows:], X[-1:], X[:3].clear(2)):
        assert np.isfinite(found := outputs(model, given)).all()
        assert len(found) == len(given)


@pytest.fixture(scope="module", params=range(2))
def case(request):
    table = features(request.param, 230)
    train, X = table[:150], table[150:]
    model = fitted(train, target(train, request.param % 2), **NAMED)
    assert {column.kind for column in model.columns_} == set(KINDS)
    wanted = outputs(model, X)
    assert len(np.unique(wanted, axis=0)) > 60
    return model, X, wanted


def test_the_order_of_the_columns_changes_nothing(case):
    model, X, wanted = case
    shuffled = X.select(np.random.default_rng(0).permutation(X.columns).tolist())
    assert_array_equal(outputs(model, shuffled.insert_column(3, pl.lit(1).alias("new"))), wanted)


def test_the_container_changes_nothing(case):
    model, X, wanted = case
    containers = {
        "pandas": X.with_columns(pl.col("account").cast(pl.String)).to_pandas(),
        "pandas on Arrow": X.to_pandas(use_pyarrow_extension_array=True),
        "Arrow": X.to_arrow(),
        "lazy": X.lazy(),
        "records": X.to_dicts(),
        "columns": X.to_dict(as_series=False),
    }
    for name, container in containers.items():
        assert_array_equal(outputs(model, container), wanted, name)


def test_a_file_changes_nothing(case, command):
    model, X, wanted = case
    briskmlp.save(model, "model.mlp")
    written = for_text_files(X)
    X.write_parquet("X.parquet"), X.write_ipc("X.feather")
    written.write_csv("X.csv"), written.write_ndjson("X.jsonl")
    written.write_csv("X.txt", separator=";", decimal_comma=True, line_terminator="\r\n")
    for name in ("X.parquet", "X.feather", "X.csv", "X.jsonl", "X.txt"):
        command(f"predict model.mlp {name} -o out.parquet" + " --proba" * (wanted.ndim > 1))
        found = pl.read_parquet("out.parquet").select(pl.selectors.float()).to_numpy()
        assert_allclose(found.reshape(wanted.shape), wanted, atol=1e-6, err_msg=name)
        assert_allclose(outputs(model, briskmlp.read_table(name)), wanted, atol=1e-6, err_msg=name)


def test_the_other_rows_change_nothing(case):
    model, X, wanted = case
    rng = np.random.default_rng(0)
    for count in (1, 1, 1, 2, 33, 2500):  # across the sizes at which quicker ways take over
        rows = rng.integers(len(X), size=count)
        for given in (X[rows], X[rows].to_dicts()):
            assert_allclose(outputs(model, given), wanted[rows], atol=1e-6)


def test_saving_changes_nothing(case, tmp_path):
    model, X, wanted = case
    briskmlp.save(model, path := tmp_path / "model.mlp")
    assert_array_equal(outputs(briskmlp.load(path), X), wanted)
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), wanted)
    served = briskmlp.load_predictor(path)
    found = served.predict_proba(X) if wanted.ndim > 1 else served.predict(X)
    assert_allclose(found, wanted, atol=1e-5)


def test_onnx_trims_what_python_trims(tmp_path):
    runtime = pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
    levels, rng = ["a", "b c", "d\te", None], np.random.default_rng(0)
    X = pl.DataFrame({"first": levels * 20, "second": sorted(levels * 20, key=str)})
    model = fitted(X, pl.Series(np.arange(80.0) % 4 + np.arange(80) // 20))
    briskmlp.to_onnx(model, path := tmp_path / "model.onnx")
    session, spaces = (
        runtime.InferenceSession(path),
        [c for c in map(chr, range(2**16)) if c.isspace()],
    )

    def padded(level):
        before, after = ("".join(rng.choice(spaces, rng.integers(4))) for _ in range(2))
        return before + (level or "") + after

    for rows in (X[:1], X):
        feeds = {c.name: np.array([[padded(level)] for level in c], object) for c in rows}
        wanted = model.predict({name: texts[:, 0] for name, texts in feeds.items()})
        assert_array_equal(wanted, model.predict(rows))
        assert_allclose(session.run(None, feeds)[0].ravel(), wanted, atol=1e-5)
