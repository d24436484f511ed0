"""The accuracy benchmarks' models, each at its defaults and on one thread, and their runner.

A maker takes (X, is it regression, seed) and gives the model and X in the types it needs.
"""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

PRESETS = ("fast", "default", "best")
Made = tuple[Any, pd.DataFrame]


def _levels_as_text(x: pd.DataFrame) -> tuple[pd.DataFrame, list[str], list[str]]:
    numbers = list(x.select_dtypes("number"))
    levels = [name for name in x if name not in numbers]
    text = {name: x[name].astype("string").fillna("missing").astype(object) for name in levels}
    return x.assign(**text).astype(dict.fromkeys(numbers, float)), numbers, levels


def _briskmlp(preset: str, x: pd.DataFrame, regression: bool, seed: int) -> Made:
    from briskmlp import TabularClassifier, TabularRegressor

    estimator = TabularRegressor if regression else TabularClassifier
    return estimator(preset, n_jobs=1, random_state=seed), x


def _sklearn_mlp(x: pd.DataFrame, regression: bool, seed: int) -> Made:
    x, numbers, levels = _levels_as_text(x)
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), levels),
    )
    network = MLPClassifier(random_state=seed)
    if regression:
        network = TransformedTargetRegressor(
            MLPRegressor(random_state=seed), transformer=StandardScaler()
        )
    return make_pipeline(encode, network), x


def _boosting(x: pd.DataFrame, regression: bool, seed: int) -> Made:
    x, _, levels = _levels_as_text(x)
    estimator = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    return estimator(random_state=seed), x.astype(dict.fromkeys(levels, "category"))


def _catboost(x: pd.DataFrame, regression: bool, seed: int) -> Made:
    from catboost import CatBoostClassifier, CatBoostRegressor

    x, _, levels = _levels_as_text(x)
    estimator = CatBoostRegressor if regression else CatBoostClassifier
    quiet = {"verbose": False, "allow_writing_files": False}
    return estimator(cat_features=levels, thread_count=1, random_seed=seed, **quiet), x


def _realmlp(x: pd.DataFrame, regression: bool, seed: int) -> Made:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    x, numbers, levels = _levels_as_text(x)
    x = x.fillna(x[numbers].median()).astype(dict.fromkeys(levels, "category"))  # it takes no NaN
    estimator = RealMLP_TD_Regressor if regression else RealMLP_TD_Classifier
    return estimator(device="cpu", n_threads=1, random_state=seed), x


MODELS: dict[str, Callable[[pd.DataFrame, bool, int], Made]] = {
    **{preset: partial(_briskmlp, preset) for preset in PRESETS},
    "sklearn_mlp": _sklearn_mlp,
    "hist_gb": _boosting,
    "catboost": _catboost,
    "realmlp": _realmlp,
}


def _load_kernels() -> None:
    x = np.random.default_rng(0).normal(size=(30, 2))
    _briskmlp("fast", pd.DataFrame(), True, 0)[0].fit(x, x[:, 0])


def run_missing(
    run: Callable[..., dict[str, Any]],
    folder: Path,
    jobs: list[Any],
    keys: list[str],
    results: Path | None,
    processes: int,
) -> pd.DataFrame:
    """The runs in `results`, and `run(folder, *job)` for each job whose `keys` it lacks."""
    runs = pd.read_csv(results).to_dict("records") if results and results.exists() else []
    done = {tuple(record[key] for key in keys) for record in runs}
    os.environ |= {f"{pool}_THREADS": "1" for pool in ("OMP_NUM", "OPENBLAS_NUM", "POLARS_MAX")}
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, _load_kernels) as pool:
        for future in [pool.submit(run, folder, *job) for job in jobs if job not in done]:
            runs.append(future.result())
            if results:
                pd.DataFrame(runs).to_csv(results, index=False)
    return pd.DataFrame(runs)
