"""Regenerate docs/figures: `python docs/make_figures.py [FOLDER]`.

The pictures of the trace page need Playwright and Chromium, and are left alone without them.
"""

import importlib.util
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from briskmlp import MLPClassifier, MLPRegressor, TabularClassifier, TabularEncoder, trace
from briskmlp._cli.main import main as briskmlp
from briskmlp._tracing.problems import sine, spiral, xor
from briskmlp.plots import plot_cross_entropy, plot_decision_boundary, plot_network
from briskmlp.plots._style import INK, MUTED, PALETTE

DOCS = Path(__file__).parent
DASHES = ("-", "--", "-.", ":")


def panels(count, width=3.3, height=3.1):
    return plt.subplots(1, count, figsize=(count * width, height), layout="constrained")


def classifier_for(problem, **changes):
    return MLPClassifier(**problem.settings.parameters() | changes).fit(problem.x, problem.y)


def network():
    table = pl.read_csv(DOCS.parent / "examples" / "penguins.csv", null_values="NA").drop_nulls()
    model = make_pipeline(StandardScaler(), MLPClassifier(5, "tanh", max_iter=2000, random_state=0))
    model.fit(table.select(pl.col("^.*_(mm|g)$")), table["species"])
    return plot_network(model).figure


def embeddings():
    table = pl.read_csv(DOCS.parent / "examples" / "penguins.csv", null_values="NA")
    X, y = table.drop("species"), table["species"].to_numpy()
    views = {
        "Encoded columns": TabularEncoder().fit_transform(X),
        "embed(X)": TabularClassifier("fast", random_state=0).fit(X, y).embed(X),
    }
    figure, axes = panels(2, 3.8)
    for ax, (title, vectors) in zip(axes, views.items(), strict=True):
        points = PCA(2).fit_transform(vectors)
        for name, colour, marker in zip(np.unique(y), PALETTE, "o^s", strict=False):
            ax.scatter(*points[y == name].T, 12, colour, marker=marker, alpha=0.7, label=name)
        ax.set(title=title, xlabel="first component", xticks=[], yticks=[])
    axes[0].set_ylabel("second component")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def activations():
    figure, (left, right) = panels(2, 4, 2.8)
    a, unit = np.linspace(-3, 3, 601), {"W1": 1, "b1": 0, "W2": 1, "b2": 0}
    for name, colour, dashes in zip(("tanh", "relu", "logistic"), PALETTE, DASHES, strict=False):
        step = trace(MLPRegressor(activation=name), a, a, weights=unit)
        left.plot(a, step.h[0], dashes, color=colour, label=name)
        right.plot(a, step.slopes[0], dashes, color=colour)
    left.set(xlabel="a", title="h = f(a)")
    right.set(xlabel="a", title="f′(a)")
    left.legend(frameon=False)
    return figure


def hidden_layer():
    figure, axes = panels(3)
    problem = xor()
    flat = classifier_for(problem, hidden_layer_sizes=())
    model = classifier_for(problem, hidden_layer_sizes=2, max_iter=1000)
    (h,) = model.hidden_activations(problem.x)
    # The output unit alone is logistic regression on h.
    head = classifier_for(problem, hidden_layer_sizes=())
    head.coefs_, head.intercepts_ = model.coefs_[1:], model.intercepts_[1:]
    views = {
        "No hidden layer": (flat, problem.x),
        "Two tanh units": (model, problem.x),
        "The same network, seen in h": (head, h),
    }
    for ax, (title, (classifier, x)) in zip(axes, views.items(), strict=True):
        plot_decision_boundary(classifier, x, problem.y, ax=ax).set_title(title)
    axes[2].set(xlabel="h1", ylabel="h2")
    for ax in axes[:2]:
        ax.get_legend().remove()
    return figure


def training():
    figure, axes = panels(4, 2.6, 2.8)
    problem = spiral()
    for ax, epochs in zip(axes, (1, 10, 25, 200), strict=True):
        model = classifier_for(problem, max_iter=epochs)
        plot_decision_boundary(model, problem.x, problem.y, ax=ax).get_legend().remove()
        loss = trace(model, problem.x, problem.y).loss_mean
        ax.set(title=f"epoch {epochs}, loss {loss:.2f}", xticks=[], yticks=[], xlabel="", ylabel="")
    return figure


def rules():
    figure, ax = panels(1, 7.5, 3.6)
    problem = spiral()
    decay = {"learning_rate": "epoch_decay", "power_t": 0.5, "learning_rate_init": 0.8}
    runs = {
        "one example, η = 0.8": {"learning_rate_init": 0.8},
        "one example, η = 0.8 / √(1 + t)": decay,
        "full batch, η = 0.8": {"batch_size": len(problem.x), "learning_rate_init": 0.8},
        "Adam, 20 rows, η = 0.03": {"batch_size": 20, "solver": "adam"},
    }
    for (name, changes), colour, dashes in zip(runs.items(), PALETTE, DASHES, strict=False):
        curve = classifier_for(problem, **changes | {"max_iter": 100}).loss_curve_
        ax.semilogy(np.arange(1, 101), curve, dashes, color=colour, label=name)
    ax.set(xlabel="epoch", ylabel="mean loss")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def regression():
    figure, (left, right) = panels(2, 4.4)
    problem = sine()
    model = MLPRegressor(**problem.settings.parameters()).fit(problem.x, problem.y)
    left.scatter(problem.x, problem.y, 12, MUTED)
    left.plot(problem.x, model.predict(problem.x), color=INK)
    left.set(xlabel="x", ylabel="y", title="The fitted curve")
    shares = model.hidden_activations(problem.x)[0] * model.coefs_[1][:, 0]
    for j, (colour, dashes) in enumerate(zip(PALETTE, DASHES, strict=False)):
        right.plot(problem.x, shares[:, j], dashes, color=colour, label=f"unit {j + 1}")
    right.set(xlabel="x", ylabel="$v_j h_j$", title="Each hidden unit's contribution")
    right.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def photograph_page(folder):
    chromium = shutil.which("chromium")
    if chromium is None or importlib.util.find_spec("playwright") is None:
        print("The pictures of the trace page need Playwright and chromium, and were left alone.")
        return
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        source = Path(scratch, "spiral.html")
        briskmlp(["trace", "spiral", "--hidden", "4,3", "--batch-size", "4", "-o", str(source)])
        browser = driver.chromium.launch(executable_path=chromium)
        screen = {"width": 1280, "height": 640}
        page = browser.new_page(viewport=screen, offline=True, reduced_motion="reduce")
        page.goto(source.as_uri())

        def photograph(section, name):
            page.wait_for_selector("body[aria-busy=false]")
            page.evaluate("document.activeElement.blur()")
            page.locator(section).screenshot(path=folder / name)

        page.click("[data-notation=matrix]")
        page.click("[data-phase=backward]")
        page.click("#next")
        photograph("#step", "trace-step.png")
        page.set_viewport_size(screen | {"height": 800})
        page.click("#pin")
        page.select_option("[name=solver]", "adam")
        photograph("#run", "trace-page.png")


def main(folder):
    warnings.simplefilter("ignore", ConvergenceWarning)  # the runs have fixed lengths
    folder.mkdir(exist_ok=True)
    figures = {
        "network": network,
        "activations": activations,
        "cross-entropy": lambda: plot_cross_entropy().figure,
        "hidden-layer": hidden_layer,
        "training": training,
        "rules": rules,
        "embeddings": embeddings,
        "regression": regression,
    }
    for name, make in figures.items():
        make().savefig(folder / f"{name}.png", dpi=110, metadata={"Software": None})
        plt.close("all")
    photograph_page(folder)


if __name__ == "__main__":
    plt.switch_backend("agg")
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "figures")
