"""A converted model is scikit-learn's model, also after a file and in further training."""

import copy
import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskmlp
from tests.estimators.mlp_cases import BINARY, STRICT, VALUES, WORDS, X, assert_same_weights

pytestmark = STRICT
SMALL = {"hidden_layer_sizes": (6, 4), "max_iter": 3, "learning_rate_init": 0.02, "random_state": 0}
LABELS = (X[:, :3] > 0).astype(int)
CASES = {
    "binary": (MLPClassifier, {"early_stopping": True}, X, BINARY == 1),
    "words": (MLPClassifier, {"activation": "tanh"}, pd.DataFrame(X, columns=[*"abcd"]), WORDS),
    "labels": (MLPClassifier, {"solver": "sgd", "learning_rate": "invscaling"}, X, LABELS),
    "sparse labels": (MLPClassifier, {}, X, scipy.sparse.csr_matrix(LABELS)),
    "float32": (MLPRegressor, {"solver": "lbfgs"}, X.astype(np.float32), VALUES),
    "targets": (MLPRegressor, {"solver": "sgd", "momentum": 0}, X, X[:, :2]),
}
if "loss" in MLPRegressor().get_params():
    CASES["poisson"] = MLPRegressor, {"loss": "poisson"}, X, abs(VALUES)


def dense(array):
    return array.toarray() if scipy.sparse.issparse(array) else array


@pytest.mark.parametrize("case", CASES)
def test_it_predicts_and_trains_on_as_the_original(case):
    kind, options, x, y = CASES[case]
    theirs = kind(**SMALL | options).fit(x, y)
    briskmlp.save(converted := briskmlp.from_sklearn(theirs), file := io.BytesIO())
    assert not np.shares_memory(converted.coefs_[0], theirs.coefs_[0])
    ours = briskmlp.load(io.BytesIO(file.getvalue()))
    assert ours.get_params().items() >= theirs.get_params().items()
    assert (ours.n_iter_, ours.loss_) == (theirs.n_iter_, theirs.loss_)
    if kind is MLPClassifier:
        assert type(ours.predict(x)) is type(theirs.predict(x))
        assert_array_equal(dense(ours.predict(x)), dense(theirs.predict(x)), strict=True)
        assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-12)
    else:
        assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-5, strict=True)
    if case not in ("binary", "sparse labels", "float32"):
        assert_same_weights(ours.partial_fit(x, y), theirs.partial_fit(x, y))


def test_a_pipeline_keeps_its_steps_and_the_original_is_left_alone():
    theirs = make_pipeline(StandardScaler(), MLPRegressor(**SMALL)).fit(9 * X, VALUES)
    ours = briskmlp.from_sklearn(theirs)
    assert (type(ours[-1]), type(theirs[-1])) == (briskmlp.MLPRegressor, MLPRegressor)
    assert ours[0] is not theirs[0]
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


def test_what_would_not_predict_the_same_is_refused():
    class Shifted(MLPRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    fitted = MLPRegressor(**SMALL).fit(X, VALUES)
    squashed = copy.copy(fitted)
    squashed.out_activation_ = "tanh"
    with pytest.raises(NotFittedError):
        briskmlp.from_sklearn(MLPRegressor())
    for model, message in (
        (Shifted(**SMALL).fit(X, VALUES), "its own predict"),
        (squashed, "out_activation_"),
        (StandardScaler(), "sklearn.StandardScaler"),
    ):
        with pytest.raises(briskmlp.InputError, match=message):
            briskmlp.from_sklearn(model)
    with pytest.raises(briskmlp.InputError, match="from_sklearn"):
        briskmlp.save(fitted, io.BytesIO())
