"""What comes back from `load` is what went into `save`."""

import copy
import datetime as dt
import errno
import gzip
import io
import pickle
import tempfile
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse
from numpy.testing import assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from briskmlp import (
    InputError,
    MLPClassifier,
    MLPRegressor,
    TabularClassifier,
    TabularRegressor,
    load,
    save,
)
from briskmlp._model.target import ClassTarget
from briskmlp._saving.container import is_model_file
from briskmlp._saving.estimators import get_metadata, set_metadata
from tests.saving.cases import answers, dirty_table, untrained

pytestmark = pytest.mark.filterwarnings(
    "ignore::briskmlp.DataWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
X = np.random.default_rng(0).normal(size=(60, 3))
WORDS = np.array(["a", "b", "c"])[X.argmax(axis=1)]
TABLE = dirty_table(80, 0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlp"


def reloaded(model, path):
    save(model, path)
    return load(path)


def assert_twins(loaded, model, rows):
    assert type(loaded) is type(model)
    assert repr(loaded.get_params()) == repr(model.get_params())
    public = {name for name in vars(model) if not name.startswith("_")}
    assert public == {name for name in vars(loaded) if not name.startswith("_")}
    for name in public:
        assert_equal(getattr(loaded, name), getattr(model, name), name)
    assert_array_equal(answers(loaded, rows), answers(model, rows), strict=True)
    assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)


def small(kind=MLPRegressor, **options):
    return kind(**{"hidden_layer_sizes": (5,), "max_iter": 3, "random_state": 0} | options)


@pytest.mark.parametrize("named", [True, False])
def test_tabular_estimators(named, path):
    rows = TABLE if named else TABLE["plain", "huge"].to_numpy()
    y = TABLE["count"].to_numpy()
    classifier = TabularClassifier("fast", class_weight={1: 2.0}, ignore=[0], time_limit=np.inf)
    regressor = TabularRegressor("fast", clip=False, categorical=np.array([], int))
    for model in classifier.fit(rows, y), regressor.fit(rows, np.c_[y, y * 1e30]):
        assert_twins(reloaded(model, path), model, dirty_table(50, 1, True) if named else rows)


@pytest.mark.parametrize("rows", [X, X.astype(np.float32), pd.DataFrame(X, columns=list("uvw"))])
@pytest.mark.parametrize(
    ("kind", "y", "options"),
    [
        (MLPClassifier, WORDS, {"early_stopping": True, "n_iter_no_change": np.inf}),
        (MLPClassifier, X[:, 0] > 0, {"output_activation": "softmax", "alpha": np.float32(0.1)}),
        (MLPClassifier, X > 0, {"hidden_layer_sizes": np.array([4, 2])}),
        (MLPClassifier, np.ones(60), {"hidden_layer_sizes": []}),
        (MLPRegressor, X[:, :2], {"solver": "lbfgs"}),
        (MLPRegressor, abs(X[:, 0]), {"loss": "poisson", "solver": "sgd", "momentum": 0}),
    ],
)
def test_drop_ins(kind, y, options, rows, path):
    model = small(kind, **options).fit(rows, y)
    assert_twins(reloaded(model, path), model, rows)


def test_sparse_labels_stay_sparse(path):
    model = small(MLPClassifier).fit(X, scipy.sparse.csr_matrix(X > 0))
    assert_array_equal(reloaded(model, path).predict(X).toarray(), model.predict(X).toarray())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 5], np.int8),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array(["", "naïve 😀"], "U20"),
        np.array(["a", "b"], np.dtypes.StringDType()),
        np.array(["\udcff", "\udcff\0"], object),
        np.array([b"a", b"\xff"]),
        np.array([1, 10**30], object),
        np.array([np.str_("a"), np.str_("b")], object),
        np.array(["1960-01-01", "2024-02-29"], "M8[ns]"),
        np.array([1, 2], "m8[D]"),
        np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        np.array([Decimal("1.10"), Decimal("2")]),
        np.array([pd.Interval(0, 1), pd.Interval(1, 2)]),
        np.array([dt.timedelta(1), dt.timedelta(2)]),
        np.array([pd.Period("2024Q1"), pd.Period("2024Q2")]),
        np.array([Fraction(1, 3), Fraction(1, 2)]),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_keep_their_type_or_are_refused(labels, path):
    model = untrained(TABLE, ClassTarget(labels))
    if isinstance(labels[0], pd.Interval | pd.Period | dt.timedelta | Fraction):
        with pytest.raises(InputError, match=f"{type(labels[0]).__name__}.*Use text"):
            save(model, path)
    else:
        loaded = reloaded(model, path).classes_
        assert_array_equal(loaded, labels, strict=True)
        assert list(map(type, loaded)) == list(map(type, labels))


@pytest.mark.parametrize("method", ["partial_fit", "fit"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dropout": 0.3, "random_state": np.random.RandomState(1)},
        {"learning_rate": "epoch_decay"},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 10, "n_iter_no_change": 1},
        {"tol": 10, "n_iter_no_change": 3},
        {"tol": 10, "n_iter_no_change": 3, "early_stopping": True},
    ],
)
def test_training_goes_on_as_it_would_have(options, method, path):
    model = small(MLPClassifier, warm_start=True, batch_size=16, **copy.deepcopy(options))
    loaded = reloaded(model.fit(X, WORDS), path)
    for twin in model, loaded:
        twin.early_stopping &= method == "fit"
        getattr(twin, method)(X, WORDS)
        twin.random_state = None
    assert_twins(loaded, model, X)


def test_assigned_weights_of_another_shape(path):
    model = small().fit(X, X[:, 0]).set_params(hidden_layer_sizes=())
    model.coefs_, model.intercepts_ = [np.ones((3, 1))], [np.zeros(1)]
    loaded = reloaded(model, path)
    assert_twins(loaded.partial_fit(X, X[:, 0]), model.partial_fit(X, X[:, 0]), X)


@pytest.mark.parametrize(
    "options",
    [
        {"callback": lambda model: False},
        {"scoring": lambda model, x, y: 0.0, "early_stopping": True},
        {"random_state": np.random.RandomState(np.random.PCG64(0))},
    ],
)
def test_code_is_left_out_with_a_warning(options, path):
    model, name = small(**options).fit(X, X[:, 0]), next(iter(options))
    with pytest.warns(UserWarning, match=f"{name} is saved as None") as caught:
        loaded = reloaded(model, path)
    assert caught[0].filename == __file__
    assert getattr(loaded, name) is None
    assert getattr(model, name) is options[name]
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_subclass_is_saved_as_the_ordinary_estimator(path):
    class Remote(MLPRegressor):
        def __init__(self, client=None, max_iter=2):
            super().__init__(max_iter=max_iter)
            self.client = client

    loaded = reloaded(Remote(object()).fit(X, X[:, 0]), path)
    assert repr(loaded) == "MLPRegressor(max_iter=2)"


def test_metadata_lasts_until_the_next_fit(path):
    model, notes = small().fit(X, X[:, 0]), {"target": "prix €", "rows": [1, None]}
    assert get_metadata(model) == {}
    set_metadata(model, notes)
    loaded = reloaded(pickle.loads(pickle.dumps(reloaded(model, path))), path)
    assert get_metadata(loaded) == notes
    assert get_metadata(loaded.partial_fit(X, X[:, 0])) == {}


def test_the_file_is_safetensors_and_the_same_each_time(path):
    model = small().fit(X, X[:, 0])
    loaded, first = reloaded(model, path), path.read_bytes()
    assert is_model_file(path)
    assert not is_model_file(__file__)
    assert_array_equal(
        safetensors.numpy.load_file(path)["model/network/parameters/weights.0"], model.coefs_[0]
    )
    save(loaded, str(path))
    assert path.read_bytes() == first


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_bytes(b"old")
    model = small().fit(X, X[:, 0])
    with pytest.raises(NotFittedError):
        save(MLPRegressor(), path)
    with pytest.raises(InputError, match="keep the Pipeline whole"):
        save(make_pipeline(model), path)
    with pytest.raises(InputError, match="'alpha' parameter"):
        save(copy.copy(model).set_params(alpha=-1), path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        save(model, path.parent / "nowhere" / "model.mlp")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(model, path)
    model.coefs_[0][0, 0] = np.nan
    with pytest.raises(InputError, match=r"cannot be saved.*NaN"):
        save(model, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


class Trickle(io.RawIOBase):
    """As a pipe without a buffer: it moves a few bytes at a time, and cannot seek."""

    def __init__(self):
        self.content = bytearray()

    def write(self, given):
        self.content += given[:50]
        return min(len(given), 50)

    def read(self, count):
        taken = bytes(self.content[: min(count, 50)])
        del self.content[: len(taken)]
        return taken


def test_file_objects_hold_the_same_bytes_as_a_path(path, monkeypatch):
    model, buffer, pipe = small().fit(X, X[:, 0]), io.BytesIO(), Trickle()
    buffer.write(b"before")
    for file in path, buffer, pipe:
        save(model, file)
    assert path.read_bytes() == buffer.getvalue()[6:] == pipe.content
    with pytest.raises(InputError, match=r"<BytesIO> cannot be loaded.*seek\(0\)"):
        load(buffer)
    buffer.seek(6)
    with gzip.open(path, "wb") as packed:
        save(model, packed)
    with gzip.open(path) as packed:
        for file in buffer, pipe, packed:
            assert_twins(load(file), model, X)
            assert not file.closed
    with pytest.raises(InputError, match="cut short"):
        load(io.BytesIO(buffer.getvalue()[6:-1]))
    monkeypatch.setattr("briskmlp._saving.container.MOST_FILE_BYTES", 5000)
    with pytest.raises(InputError, match="limit of 5,000 bytes"):
        load(io.BytesIO(buffer.getvalue()[6:] * 10))


def test_what_is_no_binary_file_is_refused():
    model = small().fit(X, X[:, 0])
    with tempfile.NamedTemporaryFile("w+") as text:
        wrong = [(io.StringIO(), "text"), (text, "text"), (b"x", "BytesIO"), (None, "neither")]
        for file, message in wrong:
            with pytest.raises(InputError, match=message):
                save(model, file)
            with pytest.raises(InputError, match=message):
                load(file)
