"""Losses, intervals, constraints, trends and distilling, beside LightGBM: `make bench-decisions`.

Both folders are as docs/accuracy.md describes a folder of tables. In the second, a table of claims
names its `exposure` column in index.json. docs/accuracy.md gives the figures.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import (
    log_loss,
    mean_pinball_loss,
    mean_poisson_deviance,
    root_mean_squared_error,
)
from sklearn.pipeline import make_pipeline

from briskmlp import TabularClassifier, TabularEncoder, TabularRegressor

from .common import machine, print_header, print_row

LEVELS = (0.05, 0.5, 0.95)
CONSTRAINTS = {
    "california_housing": {"median_income": 1},
    "concrete": {"cement": 1, "water": -1, "age": 1},
    "power_plant": {"AT": -1, "V": -1},
    "ames": {"Gr Liv Area": 1, "Overall Qual": 1, "Year Built": 1},
    "adult": {"education-num": 1, "hours-per-week": 1, "capital-gain": 1},
    "telco_churn": {"tenure": -1, "MonthlyCharges": 1},
    "credit_g": {"duration": -1, "age": 1},
}
NOISY = ["abalone", "concrete", "credit_g", "phoneme", "vehicle"]
Split = tuple[dict[str, Any], pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]
regressor, classifier = partial(TabularRegressor, n_jobs=1), partial(TabularClassifier, n_jobs=1)


def splits(folder: Path, only: list[str] | None) -> Iterator[Split]:
    """Each table's entry, its training rows and its test rows."""
    for entry in json.loads((folder / "index.json").read_text()):
        if only is None or entry["name"] in only:
            x = pd.read_parquet(folder / f"{entry['name']}.parquet")
            y = x.pop("target").to_numpy()
            y = y if entry["task"] == "regression" else np.unique(y, return_inverse=True)[1]
            x = x.astype(
                dict.fromkeys(x.columns.difference(x.select_dtypes("number").columns), "category")
            )
            test, train = np.split(np.random.RandomState(0).permutation(len(x)), [len(x) // 4])
            yield entry, x.iloc[train], y[train], x.iloc[test], y[test]


def boosted(x: pd.DataFrame, y: np.ndarray, weights: Any = None, **settings: Any) -> Any:
    """LightGBM, stopped early on a tenth of the rows. Gives a function that predicts."""
    weights, cut = np.ones(len(y)) if weights is None else np.asarray(weights), len(y) // 10
    x = x.set_axis([f"x{index}" for index in range(x.shape[1])], axis=1)
    train, held = (
        lightgbm.Dataset(x[rows], y[rows], weight=weights[rows])
        for rows in (slice(cut, None), slice(cut))
    )
    settings |= {"learning_rate": 0.05, "num_threads": 1, "verbose": -1}
    stop = lightgbm.early_stopping(50, verbose=False)
    model = lightgbm.train(settings, train, 2000, [held], callbacks=[stop])
    return lambda rows: model.predict(rows.set_axis(x.columns, axis=1))


def error_of(model: Any, x: pd.DataFrame, y: np.ndarray) -> float:
    if hasattr(model, "classes_"):
        return log_loss(y, model.predict_proba(x).clip(1e-7), labels=model.classes_)
    return root_mean_squared_error(y, model.predict(x))


def print_mean(ratios: list[float], wanted: float) -> None:
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"\nGeometric mean {mean:.3f} (at most {wanted:g}{', missed' * int(mean > wanted)})")


def claims(folder: Path, only: list[str] | None) -> None:
    print_header(["Claims", "Deviance", "LightGBM", "GLM", "Mean prediction over training mean"])
    for entry, x, y, x_test, y_test in splits(folder, only):
        if name := entry.get("exposure"):
            (x, w), (x_test, w_test) = (
                (rows.drop(columns=name), rows[name]) for rows in (x, x_test)
            )
            ours = regressor(loss="poisson").fit(x, y / w, w)
            glm = make_pipeline(TabularEncoder(), PoissonRegressor(alpha=1e-4, max_iter=500))
            glm.fit(x, y / w, poissonregressor__sample_weight=w)
            peer = boosted(x, (y / w).to_numpy(), w, objective="poisson")
            deviances = (
                mean_poisson_deviance(y_test / w_test, predict(x_test), sample_weight=w_test)
                for predict in (ours.predict, peer, glm.predict)
            )
            balance = (ours.predict(x) * w).sum() / y.sum()
            print_row([entry["name"], *(f"{each:.4f}" for each in deviances), f"{balance:.3f}"])


def intervals_and_distilling(folder: Path, only: list[str] | None) -> None:
    """Together, as they share the ensembles."""
    print_header(
        [
            "Table",
            "Test rows",
            "90% covers",
            "LightGBM's",
            "Pinball over LightGBM's",
            "Distilled over ensemble",
            "CPU s to distil",
        ]
    )
    pinball_ratios, distilled_ratios = [], []
    for entry, x, y, x_test, y_test in splits(folder, only):
        is_regression, cells = entry["task"] == "regression", ["", "", ""]
        model = (regressor(intervals=True) if is_regression else classifier()).fit(x, y)
        if is_regression:
            ours = model.predict_quantiles(x_test, LEVELS).T
            theirs = [boosted(x, y, objective="quantile", alpha=level)(x_test) for level in LEVELS]
            losses = [
                sum(
                    mean_pinball_loss(y_test, q, alpha=a) for q, a in zip(each, LEVELS, strict=True)
                )
                for each in (ours, theirs)
            ]
            pinball_ratios.append(losses[0] / losses[1])
            cells = [f"{np.mean((q[0] <= y_test) & (y_test <= q[2])):.1%}" for q in (ours, theirs)]
            cells.append(f"{pinball_ratios[-1]:.3f}")
        started = time.process_time()
        small = model.distill(x)
        seconds = time.process_time() - started
        distilled_ratios.append(error_of(small, x_test, y_test) / error_of(model, x_test, y_test))
        print_row(
            [entry["name"], len(y_test), *cells, f"{distilled_ratios[-1]:.3f}", f"{seconds:.1f}"]
        )
    print_mean(pinball_ratios or [np.nan], 1)
    print_mean(distilled_ratios, 1.04)


def monotone(folder: Path, only: list[str] | None) -> None:
    print_header(["Constrained", "Error", "LightGBM", "Ratio"])
    ratios = []
    for entry, x, y, x_test, y_test in splits(folder, only or list(CONSTRAINTS)):
        directions, is_regression = CONSTRAINTS[entry["name"]], entry["task"] == "regression"
        ours = (regressor if is_regression else classifier)(monotone=directions).fit(x, y)
        objective, signs = "l2" if is_regression else "binary", [directions.get(n, 0) for n in x]
        peer = boosted(x, y, objective=objective, monotone_constraints=signs)
        theirs = (root_mean_squared_error if is_regression else log_loss)(y_test, peer(x_test))
        ratios.append((error := error_of(ours, x_test, y_test)) / theirs)
        print_row([entry["name"], f"{error:.4g}", f"{theirs:.4g}", f"{ratios[-1]:.3f}"])
    print_mean(ratios, 1.03)


def noise(folder: Path, only: list[str] | None) -> None:
    """What 100 columns of noise cost."""
    print_header(["Error with noise over that without", "briskmlp", "LightGBM"])
    for entry, x, y, x_test, y_test in splits(folder, only or NOISY):
        both, is_regression = pd.concat([x, x_test]).sort_index(), entry["task"] == "regression"
        added = np.random.default_rng(0).normal(size=(len(both), 100))
        both = both.join(pd.DataFrame(added, both.index).add_prefix("noise"))
        objective: dict[str, Any] = {"objective": "l2" if is_regression else "binary"}
        if not is_regression and y.max() > 1:
            objective = {"objective": "multiclass", "num_class": y.max() + 1}
        errors = []
        for train, test in (x, x_test), (both.loc[x.index], both.loc[x_test.index]):
            ours = (regressor if is_regression else classifier)().fit(train, y)
            peer = boosted(train, y, **objective)(test)
            theirs = (root_mean_squared_error if is_regression else log_loss)(y_test, peer)
            errors.append([error_of(ours, test, y_test), theirs])
        print_row([entry["name"], *(f"{each:.3f}" for each in np.divide(errors[1], errors[0]))])


def trends(folder: Path, only: list[str] | None) -> None:
    """A line, a yearly and a weekly season, and noise; tested on the last fifth of the time."""
    print_header(
        ["Days", "Time is given as", "RMSE over that of the linear model that made the data"]
    )
    for days in 1000, 3000:
        dates, t = pd.date_range("2015-01-01", periods=days), np.arange(days)
        year = 2 * np.pi * t / 365.25
        terms = pd.DataFrame(
            {"t": t, "sin": np.sin(year), "cos": np.cos(year), "weekend": dates.weekday >= 5}
        )
        y = terms.to_numpy(float) @ [0.02, 3, 1, 2] + np.random.default_rng(days).normal(size=days)
        cut = int(0.8 * days)
        least = error_of(LinearRegression().fit(terms[:cut], y[:cut]), terms[cut:], y[cut:])
        for form, x in ("a date", pd.DataFrame({"date": dates})), ("the model's own terms", terms):
            error = error_of(regressor(clip=False).fit(x[:cut], y[:cut]), x[cut:], y[cut:])
            print_row([days, form, f"{error / least:.2f}"])


def search(folder: Path, only: list[str] | None) -> None:
    """The time that the search for derived columns takes, as the columns grow."""
    from briskmlp._training import search as halving

    print_header(["Columns of 5,000 rows", "CPU s to search", "CPU s of the whole fit"])
    propose, spent = halving.propose, []

    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        found = propose(*arguments)
        spent.append(time.process_time() - started)
        return found

    halving.propose = timed
    for columns in 100, 300, 1000:
        x = np.random.default_rng(0).normal(size=(5000, columns))
        x[:, ::2] = np.round(4 * x[:, ::2])
        started = time.process_time()
        regressor(epochs=2).fit(x, x[:, 1] - x[:, 3])
        print_row([columns, f"{spent[-1]:.2f}", f"{time.process_time() - started:.1f}"])
    halving.propose = propose


PARTS = {
    "claims": claims,
    "tables": intervals_and_distilling,
    "monotone": monotone,
    "noise": noise,
    "trends": trends,
    "search": search,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("claims", type=Path)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tables", nargs="*", help="only these")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    for name in options.parts:
        PARTS[name](options.claims if name == "claims" else options.folder, options.tables)


if __name__ == "__main__":
    main()
