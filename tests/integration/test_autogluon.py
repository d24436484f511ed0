"""The benchmarks' AutoGluon model, where AutoGluon is installed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

tabular = pytest.importorskip("autogluon.tabular")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_predictor_bags_saves_and_loads_it(classes, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.autogluon_model import BriskMLPModel

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=500), "kind": rng.choice(list("abc"), 500)})
    y = table["size"] + 2 * (table.kind == "b")
    table["y"] = pd.qcut(y, classes, labels=False) if classes else y
    tabular.TabularPredictor("y", eval_metric="accuracy" if classes else "r2", path=tmp_path).fit(
        table[:400],
        hyperparameters={BriskMLPModel: {"preset": "fast"}},
        num_bag_folds=2,
        num_cpus=1,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        time_limit=100,
    )
    scores = tabular.TabularPredictor.load(tmp_path).evaluate(table[400:], auxiliary_metrics=False)
    assert min(scores.values()) > 0.85
