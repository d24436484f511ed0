"""A Pipeline's ONNX file gives the Pipeline's answers, or is not written."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as steps
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union

from briskmlp import InputError, TabularClassifier, TabularEncoder, TabularRegressor, to_onnx
from briskmlp._export.estimators import onnx_difference
from tests.estimators.mlp_cases import BINARY, VALUES, WORDS, X, classifier, regressor

runtime = pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
pytestmark = pytest.mark.filterwarnings("ignore")
SMALL = {"preset": "fast", "n_networks": 1, "epochs": 2, "hidden_layer_sizes": 8, "random_state": 0}
FRAME = pd.DataFrame(
    {
        "paid at": np.where(X[:, 1] > 1, np.nan, 1.7e9 + X[:, 0]),  # lost in float32
        "label": X[:, 1],  # as an output is named
        "plan": pd.Series(WORDS).mask(X[:, 3] > 1),
        "count": BINARY + 2 * (X[:, 2] > 0),
        "note": [
            f"{word}{word} is no {number}0" for word, number in zip(WORDS, BINARY, strict=True)
        ],
    }
)


def mixed():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), steps.StandardScaler())
    filled = make_pipeline(SimpleImputer(strategy="most_frequent"), steps.OrdinalEncoder())
    return by_column(
        (numbers, ["paid at", "label"]),
        (steps.OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["plan", "count"]),
        (filled, ["plan"]),
        ("passthrough", ["count"]),
    )


CASES = {
    "scaled": ([steps.StandardScaler(), "passthrough", classifier()], X, WORDS),
    "float32": ([steps.MinMaxScaler(), regressor()], X.astype(np.float32), X[:, :2]),
    "labels": ([make_union(steps.PolynomialFeatures(), PCA(2)), classifier()], X, X > 0),
    "split later": ([steps.RobustScaler(), by_column((PCA(1), [0, 2])), regressor()], X, VALUES),
    "mixed": ([mixed(), classifier()], FRAME, BINARY == 1),
    "words": ([by_column((TfidfVectorizer(lowercase=False), "note")), classifier()], FRAME, WORDS),
    "encoder": (
        [TabularEncoder(max_levels=3, ignore=["note"]), PCA(3), regressor()],
        FRAME,
        VALUES,
    ),
    "tabular": ([mixed(), TabularClassifier(threshold=0.2, **SMALL)], FRAME, BINARY),
    "alone": ([regressor()], X, VALUES),
}


def answers(path, x):
    session, feeds = runtime.InferenceSession(path), {}
    described = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    for entry in described:
        values = x if entry["form"] == "matrix" else x[[entry["column"]]]
        if entry["form"] == "text":
            values = values.fillna("").astype(str).to_numpy(object)
        feeds[entry["name"]] = np.asarray(values, np.float64 if entry["form"] == "number" else None)
    return session.run(None, feeds)


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_pipelines_answers(case, tmp_path):
    parts, x, y = CASES[case]
    pipeline = make_pipeline(*parts).fit(x, y)
    to_onnx(pipeline, path := tmp_path / "pipeline.onnx")
    found = answers(path, x)
    if is_classifier(pipeline):
        assert_array_equal(found[0], pipeline.predict(x))
        assert_allclose(found[1], pipeline.predict_proba(x), atol=2e-5)
    else:
        assert_allclose(found[0].squeeze(), pipeline.predict(x), atol=2e-5)


def test_quantiles_are_exported_at_the_given_levels_and_checked(tmp_path):
    model, path = TabularRegressor(intervals=True, **SMALL), tmp_path / "model.onnx"
    pipeline = make_pipeline(steps.StandardScaler(), model).fit(X, VALUES)
    to_onnx(pipeline, path, quantiles=[0.2, 0.7])
    expected = model.predict_quantiles(pipeline[0].transform(X), [0.2, 0.7])
    assert_allclose(answers(path, X)[1], expected, atol=1e-4)
    to_onnx(model, path, quantiles=[0.3])
    assert onnx_difference(model, path, X) < 1e-4
    path.write_bytes(path.read_bytes().replace(b"[0.3]", b"[0.9]"))
    assert onnx_difference(model, path, X) > 0.01
    with pytest.raises(InputError, match="intervals=True"):
        to_onnx(regressor().fit(X, VALUES), path, quantiles=[0.5])


def test_labels_are_judged_by_the_threshold(tmp_path):
    model = TabularClassifier(threshold=0.3, **SMALL).fit(X, BINARY)
    to_onnx(model, path := tmp_path / "model.onnx")
    assert onnx_difference(model, path, X) < 1e-4
    assert onnx_difference(model.set_params(threshold=0.9), path, X) > 0.01


def test_what_cannot_be_exported_rightly_writes_nothing(tmp_path):
    misread = steps.StandardScaler()
    misread.transform = lambda x: x  # stands for an option that skl2onnx passes over
    for parts, message in (
        ([steps.FunctionTransformer(np.abs), regressor()], "steps FunctionTransformer"),
        ([misread, regressor()], "other features"),
        ([steps.Binarizer(), TabularRegressor(categorical=[0], **SMALL)], "does not read"),
        ([steps.Binarizer(), TabularEncoder(), regressor()], "first step"),
        ([steps.StandardScaler(), Ridge()], "sklearn.Ridge"),
    ):
        with pytest.raises(InputError, match=message):
            to_onnx(make_pipeline(*parts).fit(X, VALUES), tmp_path / "pipeline.onnx")
    assert not list(tmp_path.iterdir())


def test_a_dependency_that_is_installed_but_broken_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "skl2onnx.py").write_text("from sklearn import Gone")
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name == "skl2onnx" or ".pipelines" in name]:
        monkeypatch.delitem(sys.modules, name)
    pipeline = make_pipeline(steps.StandardScaler(), regressor()).fit(X, VALUES)
    with pytest.raises(ImportError, match=r"skl2onnx, which is installed but fails.*'Gone'"):
        to_onnx(pipeline, tmp_path / "model.onnx")
