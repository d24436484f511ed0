"""How near `explain` is to exact Shapley values, and its speed beside shap's permutation explainer.

    python -m benchmarks.reasons FOLDER       # tables as Parquet, each with a column "target"

Both sides run on one thread with the same background, and are timed in CPU seconds. The number of
permutations that shap needs for the same error is found on the enumerated coalitions, which costs
no more predictions. shap itself is then timed with that number.
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import briskmlp
from briskmlp.plots import plot_reasons, plot_reasons_summary
from tests.shapley.enumeration import relative_error, shapley_weights

from .common import FIGURES, against, machine, print_header, print_row

TABLES = {
    "california_housing": briskmlp.TabularRegressor,
    "concrete": briskmlp.TabularRegressor,
    "magic": briskmlp.TabularClassifier,
    "phoneme": briskmlp.TabularClassifier,
}
TRAINING_ROWS, BACKGROUND_ROWS, TIMED_ROWS = 2000, 100, 50


def cpu_seconds(job, *arguments, **options):
    started = time.process_time()
    job(*arguments, **options)
    return time.process_time() - started


def permutations_needed(worths, exact, error):
    """The fewest with which shap's method, each forwards and in reverse, is on average as near."""
    rng, (rows, columns), repeats = np.random.default_rng(0), exact.shape, 20
    worths, total = np.tile(worths, (repeats, 1)), np.zeros((rows * repeats, columns))
    for count in itertools.count(1):
        forwards = rng.random(total.shape).argsort()
        for order in forwards, forwards[:, ::-1]:
            path = np.pad(np.cumsum(1 << order, axis=1), ((0, 0), (1, 0)))
            changes = np.diff(np.take_along_axis(worths, path, 1))
            total += np.take_along_axis(changes, order.argsort(), 1) / 2
        if relative_error(total / count, np.tile(exact, (repeats, 1))) <= error:
            break
    return count


def compare(path, kind, rows):
    import shap

    frame = pd.read_parquet(path).sample(frac=1, random_state=0)
    y, X = frame.pop("target").to_numpy(), frame.select_dtypes("number").to_numpy(float)
    training = slice(TIMED_ROWS, TIMED_ROWS + TRAINING_ROWS)
    model, background = kind(n_jobs=1).fit(X[training], y[training]), X[training][:BACKGROUND_ROWS]

    def predict(X):
        return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)

    is_in, weights = shapley_weights(columns := X.shape[1])
    mixed = (np.where(is_in[:, None], row, background).reshape(-1, columns) for row in X[:rows])
    worths = np.array([predict(each).reshape(len(is_in), -1).mean(axis=1) for each in mixed])
    exact, values = worths @ weights, model.explain(X[:rows], background).values
    error = relative_error(values, exact)
    ours = cpu_seconds(model.explain, X[:TIMED_ROWS], background) / TIMED_ROWS

    count = permutations_needed(worths, exact, error)
    explainer = shap.PermutationExplainer(predict, background, seed=0)
    explainer(X[:1], max_evals=2 * columns + 1, silent=True)  # it compiles
    theirs = cpu_seconds(explainer, X[:3], max_evals=count * (2 * columns + 1), silent=True) / 3
    print_row([
        path.stem, columns, model.n_networks_, f"{np.corrcoef(values.flat, exact.flat)[0, 1]:.4f}",
        f"{error:.1%}", f"{ours * 1e3:.1f}", count, f"{theirs * 1e3:.0f}",
        against(theirs / ours, 20),
    ])  # fmt: skip


def widen(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, columns))
    model = briskmlp.TabularRegressor(epochs=1, n_jobs=1).fit(X, X[:, :5].sum(axis=1))
    seconds = cpu_seconds(model.explain, X[:TIMED_ROWS]) / TIMED_ROWS
    print_row([columns, model.n_networks_, f"{seconds * 1e3:.0f}"])


def draw():
    X = pd.read_csv(Path(__file__).parent.parent / "examples" / "concrete.csv")
    y = X.pop("compressive_strength")
    found = briskmlp.TabularRegressor("fast").fit(X, y).explain(X[::4])
    for name, ax in ("row", plot_reasons(found, 0)), ("summary", plot_reasons_summary(found)):
        ax.figure.savefig(FIGURES / f"reasons-{name}.png", dpi=110, metadata={"Software": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", type=int, default=10, help="rows to enumerate")
    parser.add_argument("--widths", nargs="*", type=int, default=[10, 100, 1000])
    parser.add_argument("--figures", action="store_true", help="redraw those of the docs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", briskmlp.DataWarning)
    if arguments.figures:
        draw()
    print(machine())
    with threadpool_limits(1):
        print_header([
            "Table", "Columns", "Networks", "Correlation", "Error", "ms a row",
            "shap's permutations", "shap's ms a row", "Faster (target)",
        ])  # fmt: skip
        for name in arguments.tables:
            compare(arguments.folder / f"{name}.parquet", TABLES[name], arguments.rows)
        print_header(["Columns", "Networks", "ms a row"])
        for columns in arguments.widths:
            widen(columns)


if __name__ == "__main__":
    main()
