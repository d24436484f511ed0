"""A prediction is continuous in every numeric column, however the model is served."""

import numpy as np
import pandas as pd
import pytest

import briskmlp
from briskmlp._export.estimators import TOLERANCE, onnx_difference

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
STEPS = {"hour": 1, "price": 500, "paid": 1, "visits": 1}


@pytest.fixture(scope="module")
def case():
    """Whole numbers that act as codes, and a ratio whose divisor is often 0."""
    rng, rows = np.random.default_rng(0), 2000
    hour, price, shop = rng.integers(10, size=(3, rows))
    visits = np.where(rng.random(rows) < 0.1, 0, rng.lognormal(3, 1.5, rows))
    rate = rng.lognormal(0, 0.2, rows)
    X = pd.DataFrame({"hour": hour, "price": 500 * price, "paid": rate * visits, "visits": visits})
    X["shop"] = [f"s{n}" for n in shop]
    effects = rng.normal(size=(2, 10, 10))
    y = effects[0, hour, shop] + effects[1, hour, price] + 6 * rate
    model = briskmlp.TabularRegressor(hidden_layer_sizes=(24, 24), epochs=12).fit(X, y / y.std())
    derived = {name for column in model.columns_ for name in column.derived}
    assert {"count by hour & price", "paid / visits"} <= derived
    return model, X[:300]


@pytest.mark.parametrize("column", STEPS)
def test_a_small_move_changes_a_prediction_little(case, column, tmp_path):
    model, X = case
    briskmlp.save(model, path := tmp_path / "model.mlp")
    for each in (model, briskmlp.load_predictor(path)):
        for start in (0, 0.5):  # at the values of training, and between them
            before, at, after = (
                each.predict(X.assign(**{column: X[column] + (start + move) * STEPS[column]}))
                for move in (-1e-6, 0, 1e-6)
            )
            assert max(np.abs(before - at).max(), np.abs(after - at).max()) < 1e-3


def test_one_row_a_batch_and_the_graph_agree_between_whole_numbers(case, tmp_path):
    (model, X), rng = case, np.random.default_rng(1)
    moves = {
        name: step * rng.choice([0, 1e-6, -0.3, 0.5, 2, np.nan], 300)
        for name, step in STEPS.items()
    }
    X = X.assign(**{name: X[name] + move for name, move in moves.items()})
    alone = [model.predict(X[row : row + 1])[0] for row in range(20)]
    np.testing.assert_allclose(alone, model.predict(X)[:20], atol=1e-5)
    pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
    briskmlp.to_onnx(model, path := tmp_path / "model.onnx")
    assert onnx_difference(model, path, X) < TOLERANCE
