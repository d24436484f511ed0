"""The course of `briskmlp train`."""

import numpy as np

from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.regressor import TabularRegressor
from .._table.columns import find_column
from .._table.files import read_table
from . import console
from .train import Request


def run(request: Request) -> None:
    frame = read_table(request.data, request.reading).frame
    target = find_column(request.target, frame.columns, option="--target", positions=True)
    frame = frame.drop_nulls(target)
    is_test = np.random.default_rng(request.seed).random(frame.height) < (request.test_size or 0.2)
    kind = TabularRegressor if frame[target].dtype.is_float() else TabularClassifier
    model = kind(request.preset or "default", random_state=request.seed, verbose=True)
    train, test = frame.filter(~is_test), frame.filter(is_test)
    model.fit(train.drop(target), train[target])
    console.show(f"Held-out score: {model.score(test.drop(target), test[target]):.3f}")
