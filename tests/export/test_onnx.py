"""Exported graphs under ONNX Runtime, fed as a server would: from their metadata alone."""

import json
import sys

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from briskmlp import (
    InputError,
    MLPClassifier,
    MLPRegressor,
    TabularClassifier,
    TabularRegressor,
    to_onnx,
)
from briskmlp._export.estimators import TOLERANCE, onnx_difference
from briskmlp._export.inputs import inputs_for
from briskmlp._model.target import ClassTarget, RegressionTarget
from briskmlp._table.kinds.categories import CategoryColumn
from briskmlp._table.kinds.numbers import NumberColumn
from tests.network.cases import ACTIVATIONS
from tests.saving.cases import dirty_table, untrained

onnx = pytest.importorskip("onnx", reason="the onnx extra is not installed")
onnxruntime = pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
pytestmark = pytest.mark.filterwarnings(
    "ignore::briskmlp.DataWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

TRAINING, WILD = dirty_table(400, 0), dirty_table(300, 1, wild=True)
X = np.random.default_rng(0).normal(size=(60, 4))
FORMS = {
    "number": lambda series: series.cast(pl.Float64),
    "text": lambda series: series.cast(pl.String).fill_null(""),
    "unused": lambda series: series.cast(pl.String).fill_null(""),
    "datetime": lambda series: series.cast(pl.Datetime("us")).to_physical() / 1e6,
    "time": lambda series: series.to_physical() / 1e9,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def serve(model, path, data):
    to_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert all(output.type.startswith("tensor(") for output in session.get_outputs())
    feeds = {
        entry["name"]: data
        if entry["form"] == "matrix"
        else FORMS[entry["form"]](data[entry["column"]]).to_numpy()[:, None]
        for entry in metadata["inputs"]
    }
    return session.run([output["name"] for output in metadata["outputs"]], feeds)


def assert_classifies_alike(model, path, data):
    labels, probabilities = serve(model, path, data)
    assert_allclose(probabilities, model.predict_proba(data), atol=2e-5, rtol=0)
    assert_array_equal(labels, model.predict(data))
    assert onnx_difference(model, path, data) < 2e-5


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_dirty_rows_under_every_activation(activation, path):
    assert_classifies_alike(untrained(TRAINING, activation=activation), path, WILD)


@pytest.mark.parametrize(
    "labels", [["only"], [False, True], [-3, 7], [1.0, 2.0, 5.0], ["a", "ü", "😀"], range(300)]
)
def test_labels_keep_their_kind(labels, path):
    model = untrained(TRAINING, ClassTarget(np.array(labels)))
    assert_classifies_alike(model, path, WILD)
    assert serve(model, path, WILD)[0].dtype.kind == model.classes_.dtype.kind.replace("U", "O")


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (np.array(["2024-01-05", "2024-02-01"], "M8[D]"), {"2024-01-05", "2024-02-01"}),
        (np.array([1, 2**63], np.uint64), {"1", str(2**63)}),
        (np.array([b"no", b"yes"]), {"no", "yes"}),
    ],
)
def test_other_labels_become_text(labels, texts, path):
    model = untrained(TRAINING, ClassTarget(labels))
    assert set(serve(model, path, WILD)[0]) <= texts
    assert onnx_difference(model, path, WILD) < TOLERANCE


@pytest.mark.parametrize("clip", [True, False])
def test_targets_of_any_scale(clip, path):
    scales = np.array([1e-30, 1, 1e30, 0])
    model = untrained(TRAINING, RegressionTarget.fit((X + 3) * scales, clip))
    (values,) = serve(model, path, WILD)
    assert (np.abs(values - model.predict(WILD)) <= 2e-5 * scales).all()
    assert onnx_difference(model, path, WILD) < 2e-5


def test_trained_tabular_models(path):
    y = TRAINING["count"].to_numpy() + TRAINING["switch"].to_numpy()
    assert_classifies_alike(TabularClassifier("fast").fit(TRAINING, y > 3), path, WILD)
    model = TabularRegressor("fast").fit(TRAINING, y)
    assert_allclose(serve(model, path, WILD)[0][:, 0], model.predict(WILD), atol=1e-4, rtol=0)


@pytest.mark.parametrize("names", [["plain"], ["switch"], ["town"], ["moment"], ["constant"]])
def test_tables_of_one_kind_of_column(names, path):
    assert_classifies_alike(untrained(TRAINING[names]), path, WILD[names])


def test_no_rows_and_single_rows(path):
    model = untrained(TRAINING)
    assert [output.shape for output in serve(model, path, WILD[:0])] == [(0,), (0, 3)]
    assert_classifies_alike(model, path, WILD[:1])
    assert_classifies_alike(model, path, WILD.clear(1))


def test_the_ends_of_float64(path):
    rows = WILD[:4].with_columns(
        pl.Series(name, [1.7e308, -1.7e308, 5e-324, -0.0]) for name in ("plain", "tiny", "huge")
    )
    assert_classifies_alike(untrained(TRAINING), path, rows)


def test_awkward_column_names(path):
    names = ["a\0b", "a_b", "label", "probabilities", "t0", "t1", "^.*", "名 前\n"]
    frame = pl.DataFrame(dict(zip(names, np.random.default_rng(0).random((8, 50)), strict=True)))
    assert_classifies_alike(untrained(frame), path, frame)
    inputs = [entry.name for entry in onnx.load(path).graph.input]
    assert inputs == ["a_b.1", *names[1:]]
    blank = inputs_for([NumberColumn(""), NumberColumn("unnamed")])
    assert [entry.name for entry in blank] == ["unnamed.1", "unnamed"]


@pytest.mark.parametrize(
    ("options", "trained", "spelled"),
    [
        ({}, ["a b", "café", None], ["  a b ", "a\xa0b", "cafe\u0301", "a  b", "A B", " ", "?"]),
        ({}, ["1", "2.5", "-3", "0"], ["1.0", "1.00", "2.50", "-3.0", "0.0", "01", "nan", "NA"]),
        ({"boolean": True}, ["true", "false", None], ["True", "FALSE", "1", "0", "1.0", "<NA>"]),
        ({"code_width": 5}, ["02139", "10001", "00000"], ["2139", "2139.0", "0", "02139"]),
        (
            {"scalar": NumberColumn("level", decimal=",")},
            ["1,5", "2", "3,25"],
            ["1,5", "1.5", "2,0", "1,50", "3,25"],
        ),
        ({"not_missing": ("NA",)}, ["NA", "EU", None], ["NA", "N/A", ""]),
        ({"missing": ("-1", "unknown")}, ["a", "b", None], ["-1", "-1.0", "unknown"]),
        ({}, ["a\0b", "a", 'q"\n😀', "x" * 5000], ["a\0b", "a\0", 'q"\n😀', "x" * 5000]),
        ({}, ["a", "b"], ["", " ", "  "]),
    ],
)
def test_level_spellings_mean_what_they_do_in_python(options, trained, spelled, path):
    columns = [CategoryColumn("level", **options)]
    model = untrained(pl.DataFrame({"level": trained * 5}), columns=columns)
    assert_classifies_alike(model, path, pl.DataFrame({"level": spelled}))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_numbers_that_mean_missing(dtype, path):
    columns = [NumberColumn("x", missing=("-200", "-999,9", "1,000", "inf", "none"))]
    frame = pl.DataFrame([pl.Series("x", [-200, -999.9, 1, 2, 3, 4, None, np.inf], dtype)])
    assert_classifies_alike(untrained(frame, columns=columns), path, frame)


def test_a_hundred_thousand_levels(path):
    levels = pl.Series("level", [f"k{i}" for i in range(100_000)])
    frame = pl.concat([levels] * 4 + [pl.Series("level", ["rare", None])]).to_frame()
    model = untrained(frame, columns=[CategoryColumn("level")])
    assert model._model.ensemble.encoder.categories[0].n_codes == 100_001
    rows = pl.DataFrame({"level": [*levels[::997], "rare", "new", None]})
    assert_classifies_alike(model, path, rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_drop_in_activations(activation, dtype, path):
    x = X.astype(dtype)
    model = MLPRegressor(hidden_layer_sizes=(7, 3), activation=activation, max_iter=2)
    model.set_params(random_state=0).fit(x, x[:, :2])
    rows = np.vstack([x, x * 1000])
    (values,) = serve(model, path, rows)
    assert values.dtype == dtype
    tolerance = 1e-4 if dtype == np.float32 else 1e-9
    assert_allclose(values, model.predict(rows), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("output", ["auto", "logistic"])
@pytest.mark.parametrize(
    "y", [np.zeros(60, int), X[:, 0] > 0, np.array(list("abc") * 20), X[:, :3] > 0]
)
def test_drop_in_classes(y, output, path):
    model = MLPClassifier((5,), output_activation=output, max_iter=2, random_state=0).fit(X, y)
    assert_classifies_alike(model, path, X)
    assert_allclose(serve(model, path, X * 1e5)[1], model.predict_proba(X * 1e5), atol=1e-6)


def test_two_softmax_outputs_and_no_hidden_layer(path):
    model = MLPClassifier((), output_activation="softmax", max_iter=2, random_state=0)
    assert_classifies_alike(model.fit(X, X[:, 0] > 0), path, X)


def test_poisson_output_and_sparse_check(path):
    model = MLPRegressor("poisson", (5,), max_iter=2, random_state=0).fit(X, np.abs(X[:, 0]))
    assert_allclose(serve(model, path, X)[0][:, 0], model.predict(X), rtol=1e-9)
    assert onnx_difference(model, path, scipy.sparse.csr_array(X[:5])) < 1e-9


def test_the_check_sees_other_weights_labels_and_inputs(path):
    model = MLPRegressor(max_iter=2, random_state=0).fit(X, X[:, 0])
    to_onnx(model, path)
    model.intercepts_[-1] += 0.01
    assert onnx_difference(model, path, X) == pytest.approx(0.01)
    to_onnx(untrained(TRAINING, ClassTarget(np.array(["x", "y", "z"]))), path)
    assert onnx_difference(untrained(TRAINING), path, WILD) == np.inf
    with pytest.raises(InputError, match=r"cannot run .*model\.onnx"):
        onnx_difference(model, path, X)


def test_refusals_leave_no_file(path, monkeypatch):
    with pytest.raises(NotFittedError):
        to_onnx(TabularClassifier(), path)
    model = untrained(TRAINING)
    monkeypatch.setattr("briskmlp._export.graph._MOST_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        to_onnx(model, path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"briskmlp\[onnx\]"):
        to_onnx(model, path)
    assert not list(path.parent.iterdir())
