"""`load_predictor` against the estimators."""

import io
import json
import multiprocessing
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from briskmlp import InputError, MLPClassifier, TabularRegressor, load, load_predictor, save
from tests.saving.cases import answers, dirty_table, untrained

FIXTURES = Path(__file__).parent.parent / "fixtures"
pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def served(estimator):
    save(estimator, file := io.BytesIO())
    return load_predictor(io.BytesIO(file.getvalue()))


@pytest.fixture(scope="module")
def estimator():
    return untrained(dirty_table(150, 0))


@pytest.fixture(scope="module")
def predictor(estimator):
    return served(estimator)


@pytest.fixture(scope="module")
def records():
    """As JSON brings them."""
    rows = dirty_table(30, 1, wild=True).to_dicts()
    return json.loads(json.dumps([row | {"extra": {"a": 1}} for row in rows], default=str))


def outcome(method, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            values = method(X)
        except InputError as error:
            return np.zeros(0), str(error)
    return values, [(each.category, str(each.message), each.filename) for each in caught]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("version_*/*.mlp")), ids=lambda p: p.stem)
def test_files_of_every_version_give_their_recorded_answers(path):
    expected, predictor = json.loads(path.with_suffix(".json").read_text()), load_predictor(path)
    frame = pl.DataFrame(expected["rows"])
    for X in frame, frame.to_dicts(), expected["rows"]:
        np.testing.assert_allclose(answers(predictor, X), expected["answers"], 1e-5, 1e-5)
    first = answers(predictor, frame.row(0, named=True))
    np.testing.assert_allclose(first, expected["answers"][:1], 1e-5, 1e-5)
    if hasattr(estimator := load(path), "classes_"):
        np.testing.assert_array_equal(predictor.classes_, estimator.classes_, strict=True)
        np.testing.assert_array_equal(predictor.predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("release_1/*.mlp")), ids=lambda p: p.stem)
def test_the_command_lines_files(path):
    estimator = load(path)
    records = [{column.name: value for column in estimator.columns_} for value in (None, 1, "2,5")]
    expected = answers(estimator, records)
    np.testing.assert_allclose(answers(load_predictor(path), records), expected, 1e-5, 1e-5)


def test_the_same_predictions_warnings_and_errors(estimator, predictor, records):
    first = records[0]
    changes = [{"plain": "1,234"}, {"plain": "abc"}, {"plain": "inf"}, {"day": "03/04/2024"}]
    changes += [{"colour": ["red"]}, {"moment": "2020-01-01T00:00:00Z"}, {"count": "3"}]
    singles = [*records, *(first | change for change in changes), {"plain": 1.0}]
    tables = [records, pd.DataFrame(records), pd.DataFrame(records[:1]), [], "a.csv", np.eye(3)]
    for X, given in [*(([one], one) for one in singles), *((table, table) for table in tables)]:
        expected, said = outcome(estimator.predict_proba, X)
        values, told = outcome(predictor.predict_proba, given)
        assert told == said
        np.testing.assert_allclose(values, expected, atol=1e-5, strict=True)


def test_the_estimator_gives_a_row_the_same_bits_in_any_company(estimator):
    frame = dirty_table(100, 2, wild=True).to_pandas()
    whole = estimator.predict_proba(frame)
    for rows in slice(0, 1), slice(7, 8), slice(5, 14), slice(30, 90):
        np.testing.assert_array_equal(estimator.predict_proba(frame[rows]), whole[rows])


def test_the_saved_threshold_decides():
    path = FIXTURES / "version_1" / "table_binary.mlp"
    estimator, rows = load(path), json.loads(path.with_suffix(".json").read_text())["rows"]
    chances = estimator.predict_proba(rows)[:, 1]
    threshold = np.sort(chances)[2:4].mean()
    labels = served(estimator.set_params(threshold=threshold)).predict(rows)
    assert labels.tolist() == np.where(chances >= threshold, 7, 3).tolist()


def test_a_trained_regressor_with_text_lists_a_trend_and_intervals():
    rng = np.random.default_rng(0)
    records = [
        {"size": size, "note": " ".join(rng.choice(list("abcdefg"), 5)), "vector": vector}
        for size, *vector in rng.normal(size=(120, 4)).tolist()
    ]
    y = [5 * record["size"] + record["vector"][0] + record["note"].count("a") for record in records]
    settings = {"text": ["note"], "numeric": ["vector"], "hidden_layer_sizes": 8, "epochs": 3}
    estimator = TabularRegressor("fast", clip=False, intervals=True, **settings).fit(records, y)
    predictor = served(estimator)
    records[1] = {"size": 30, "note": None, "vector": "[1, 2, 3]"}
    for name, *arguments in ["predict"], ["predict_interval", 0.8], ["predict_quantiles"]:
        expected, method = getattr(estimator, name)(records, *arguments), getattr(predictor, name)
        np.testing.assert_allclose(method(records, *arguments), expected, 1e-5, 1e-5, strict=True)
        np.testing.assert_allclose(method(records[1], *arguments), expected[1:2], 1e-5, 1e-5)
    empty = [record | {"note": None, "vector": None} for record in records]
    assert outcome(predictor.predict, empty)[1][0][1].count("the whole column is empty") == 2
    with pytest.raises(InputError, match="lists of 3 numbers"):
        predictor.predict(records[0] | {"vector": [1, 2]})


def test_a_dict_of_lists_is_ambiguous_for_a_model_of_text_alone():
    notes = ["red wine", "white wine", "dark beer", "pale beer"] * 10
    estimator = TabularRegressor("fast", text=["note"], hidden_layer_sizes=4, epochs=2)
    predictor = served(estimator.fit({"note": notes}, [0, 1, 5, 6] * 10))
    with pytest.raises(InputError, match="one record of tags, or a table"):
        predictor.predict({"note": ["red", "wine"]})
    assert predictor.predict([{"note": ["red", "wine"]}]) == predictor.predict({"note": "red wine"})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("settings", [{}, {"loss": "squared_error"}])
def test_a_drop_in_without_names(settings):
    x = np.random.default_rng(0).normal(size=(30, 3))
    estimator = MLPClassifier((4,), max_iter=2, **settings).fit(x, np.arange(30) % 3)
    predictor, expected = served(estimator), estimator.predict_proba(x)
    named = [{"x2": c, "x1": str(b), "x0": a} for a, b, c in x.tolist()]
    for X in x, x.tolist(), scipy.sparse.coo_matrix(x), named:
        np.testing.assert_allclose(predictor.predict_proba(X), expected, atol=1e-6)
    refused = {
        "contains NaN": np.array([[1, np.nan, 2]]),
        "infinite": [[1, np.inf, 2]],
        "only numbers": [[1, "many", 2]],
        "expecting 3 features": x[:, :2],
    }
    for message, X in refused.items():
        with pytest.raises(InputError, match=message):
            predictor.predict(X)


def test_a_damaged_file_is_refused_as_load_refuses_it():
    content = (FIXTURES / "version_1" / "table_binary.mlp").read_bytes()
    for damaged in content[:-9], pickle.dumps([1]), b"":
        assert (
            outcome(load_predictor, io.BytesIO(damaged))[1]
            == (outcome(load, io.BytesIO(damaged))[1])
        )


def test_many_threads_and_a_pickled_copy(predictor, records):
    expected = [predictor.predict_proba(record) for record in records] * 10
    copy = pickle.loads(pickle.dumps(predictor))  # whose networks the threads stack anew
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(copy.predict_proba, records * 10)), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_new_process_imports_numpy_and_safetensors_alone_and_can_fork():
    script = """
import os, sys
before = set(sys.modules)
from briskmlp import load_predictor
predictor = load_predictor(sys.argv[1])
records = [dict.fromkeys(predictor.feature_names_in_)] * 500
expected = predictor.predict(records)
if not os.fork():
    os._exit(0 if (predictor.predict(records) == expected).all() else 1)
assert os.wait()[1] == 0
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    command = [sys.executable, "-c", script, FIXTURES / "version_1" / "table_values.mlp"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    imported = {name for name in printed.stdout.split() if not name.startswith(("_", "cython"))}
    assert imported == {"briskmlp", "numpy", "safetensors"}
