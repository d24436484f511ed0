import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from briskmlp import InputError, MLPClassifier, MLPRegressor, TabularClassifier, TabularEncoder
from briskmlp.plots import plot_cross_entropy, plot_decision_boundary, plot_history, plot_network
from briskmlp.plots._style import NEGATIVE, POSITIVE, labels

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
X = np.random.default_rng(0).normal(size=(60, 2))
Y = (X[:, 0] > X[:, 1]).astype(int)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def penguins():
    frame = pd.read_csv(PENGUINS)
    frame["tag"] = [f"t{i % 12}" for i in range(len(frame))]
    y = frame.pop("species")
    return TabularClassifier(preset="fast").fit(frame, y), frame, y


def texts(ax):
    return [text.get_text() for text in ax.texts]


def edges(ax):
    return next(part for part in ax.collections if isinstance(part, LineCollection))


def test_a_bare_shape_has_every_edge_and_bias(ax):
    assert plot_network((2, 4, 1), ax=ax) is ax
    assert len(edges(ax).get_segments()) == 3 * 4 + 5 * 1
    assert texts(ax).count("bias") == 2


def test_edges_show_sign_and_size(ax):
    model = MLPRegressor()
    model.coefs_, model.intercepts_ = [np.array([[3.0], [-1.0]])], [np.array([-2.0])]
    lines = edges(plot_network(model, ax=ax))
    top_down = np.argsort([-segment[0, 1] for segment in lines.get_segments()])
    assert [to_hex(lines.get_colors()[i]) for i in top_down] == [POSITIVE, NEGATIVE, NEGATIVE]
    first, second, bias = np.array(lines.get_linewidths())[top_down]
    assert first > bias > second


def test_wide_layers_are_elided(ax):
    plot_network([784, 10**6, 3], max_units=6, ax=ax)
    assert len(edges(ax).get_segments()) == 6 * 5 + 6 * 3
    assert {"x4", "x784", "1,000,000 hidden"} <= set(texts(ax))


def test_a_boundary_of_several_targets_is_refused():
    model = TabularClassifier("fast", epochs=1).fit(X, np.c_[Y, Y])
    with pytest.raises(InputError, match="this has several"):
        plot_decision_boundary(model, X)


def test_names_stay_text(ax):
    names, classes = ["$\\bad{ $", "two\nlines"], np.array(["_$\\no$", "<b>"])
    frame = pd.DataFrame(X, columns=names)
    model = make_pipeline(StandardScaler(), MLPClassifier(3, max_iter=2)).fit(frame, classes[Y])
    assert {names[0], "two lines", "P(_$\\no$)"} <= set(texts(plot_network(model, ax=ax)))
    other = plot_decision_boundary(model, frame, classes[Y], ax=ax.figure.add_subplot())
    assert [text.get_text() for text in other.get_legend().get_texts()] == sorted(classes)
    ax.figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("middles", "telling"),
    [
        (["north", "south", "east"], True),
        (["north-1", "north-2", "south-1"], True),
        ([f"{'x' * 50}{end}" for end in "ab"], False),
        (["two  spaces", "two\tspaces", "two spaces"], False),
    ],
)
def test_names_that_differ_in_the_middle_stay_apart(middles, telling):
    shown = labels([f"Regional distribution centre {word}, second shift" for word in middles])
    assert len({" ".join(text.split()) for text in shown}) == len(middles)
    assert max(map(len, shown)) <= 32
    assert not telling or all(
        word.split("-")[-1] in text for word, text in zip(middles, shown, strict=True)
    )


def test_a_tabular_model_names_every_input(penguins, ax):
    model, _, _ = penguins
    shown = texts(plot_network(model, max_units=200, ax=ax))
    assert {"bill_length_mm", "island=Dream", "sex:missing", "tag: vector 8", "Gentoo"} <= set(
        shown
    )
    assert len(plot_history(model, ax=ax.figure.add_subplot()).lines) == 3


def test_history_draws_the_curves(ax):
    model = MLPClassifier(3, max_iter=5).fit(X, Y, X_val=X[:9], y_val=Y[:9])
    training, validation, best = plot_history(model, ax=ax).lines
    assert_allclose(training.get_xydata().T, [[1, 2, 3, 4, 5], model.loss_curve_])
    assert_allclose(validation.get_ydata(), model.validation_loss_curve_)
    assert best.get_ydata() == min(model.validation_loss_curve_)


def test_a_confident_mistake_is_marked(ax):
    g, loss = plot_cross_entropy(ax=ax).lines[0].get_data()
    assert_allclose(loss, -np.log(g))
    assert "g = 0.01 costs 4.605" in texts(ax)


def test_the_boundary_lies_where_the_classes_tie(ax):
    x = np.column_stack([X, X[:, 0] ** 2])
    model = LogisticRegression().fit(x, Y)
    plot_decision_boundary(model, x, Y, features=(1, 0), ax=ax)
    (contour,) = (part for part in ax.collections if isinstance(part, ContourSet))
    line = contour.get_paths()[0].vertices
    rows = np.column_stack([line[:, ::-1], np.full(len(line), np.median(x[:, 2]))])
    assert_allclose(model.predict_proba(rows), 0.5, atol=1e-3)


def test_the_boundary_of_a_raw_table(penguins, ax):
    model, frame, y = penguins
    plot_decision_boundary(model, frame.set_index(frame.index + 5), y, resolution=20, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("bill_length_mm", "bill_depth_mm")
    table = pl.from_pandas(frame)
    pipeline = make_pipeline(TabularEncoder(), LogisticRegression()).fit(table, y)
    plot_decision_boundary(pipeline, table, features=["year", "body_mass_g"], resolution=20, ax=ax)
    plot_decision_boundary(model, pa.Table.from_pandas(frame), resolution=20, ax=ax)
    from_pandas, of_pipeline, from_arrow = (image.get_array() for image in ax.images)
    assert of_pipeline.shape == (20, 20, 3)
    assert_allclose(from_arrow, from_pandas)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: plot_network(MLPClassifier(), ax=ax), "not a fitted MLP"),
        (lambda ax: plot_network((2, 0, 1), ax=ax), "positive whole numbers"),
        (lambda ax: plot_network([1] * 99, ax=ax), "limit is 40"),
        (lambda ax: plot_network((2, 3), class_names=["a"], ax=ax), "1 names for 3 outputs"),
        (lambda ax: plot_network((2, 3), feature_names=["a"], ax=ax), "1 names for 2 inputs"),
        (lambda ax: plot_network((2, 3), max_units=1, ax=ax), "max_units"),
        (lambda ax: plot_history(MLPClassifier(), ax=ax), "Fit it first"),
        (lambda ax: plot_decision_boundary(MLPRegressor(), X, ax=ax), "not a fitted classifier"),
        (
            lambda ax: plot_decision_boundary(LogisticRegression().fit(X, Y), X[:, :1]),
            "two numeric",
        ),
        (lambda ax: plot_decision_boundary(LogisticRegression().fit(X, Y), X, Y[:5]), "60 rows"),
    ],
)
def test_bad_arguments_are_named(call, message, ax):
    with pytest.raises(InputError, match=message):
        call(ax)
