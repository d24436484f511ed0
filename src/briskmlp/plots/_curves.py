"""Curves of the loss: over training, and over the predicted probability."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator
from scipy.special import logit

from .._arrays import Array
from .._errors import InputError
from .._model.wrappers import last_step
from .._network.architecture import Objective
from .._network.reference_losses import loss_and_delta
from ._style import INK, MUTED, PALETTE, axes_or_new

_LOGARITHMIC_FROM = 100  # the largest loss over the smallest


def plot_history(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted model's training loss and, if it has one, its validation loss.

    The scale is logarithmic where the loss falls a hundredfold. A tabular model's curves are
    means over its networks, at each round of validation.
    """
    model = last_step(model)
    curves = {
        "training": getattr(model, "loss_curve_", None),
        "validation": getattr(model, "validation_loss_curve_", None),
    }
    losses = {name: np.array(c, float) for name, c in curves.items() if c is not None and len(c)}
    if not losses:
        raise InputError(
            f"This {type(model).__name__} has no loss_curve_. Fit it first, and not with "
            "solver='lbfgs', which keeps none."
        )
    ax = axes_or_new(ax, (6, 3.8))
    for (name, curve), colour, dashes in zip(losses.items(), PALETTE, ("-", "--"), strict=False):
        marker = "o" if len(curve) < 15 else ""
        ax.plot(np.arange(len(curve)) + 1, curve, dashes, color=colour, marker=marker, label=name)
    if np.isfinite(validation := losses.get("validation", np.empty(0))).any():
        best = int(np.nanargmin(validation))
        ax.plot(best + 1, validation[best], "v", color=INK, label="lowest validation loss")
    values = np.concatenate(list(losses.values()))
    values = values[np.isfinite(values)]
    if len(values) and 0 < _LOGARITHMIC_FROM * values.min() <= values.max():
        ax.set_yscale("log")
        ax.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel="round" if hasattr(model, "n_networks_") else "epoch", ylabel="loss")
    return _finish(ax, "best")


def plot_cross_entropy(*, ax: Axes | None = None) -> Axes:
    """Draw the cross-entropy of one example against the probability predicted for class 1."""
    ax = axes_or_new(ax, (6, 3.8))
    g = np.linspace(0.002, 0.998, 499)
    ax.plot(g, _cross_entropy(g, 1), color=PALETTE[0], label="y = 1:  −log g")
    ax.plot(g, _cross_entropy(g, 0), "--", color=PALETTE[1], label="y = 0:  −log(1 − g)")
    marked = np.array([0.01, 0.1, 0.5])
    for point, loss in zip(marked, _cross_entropy(marked, 1), strict=True):
        ax.plot(point, loss, "o", color=PALETTE[0], clip_on=False)
        offset, side = ((0, 22), "center") if point == 0.5 else ((8, 2), "left")
        text = f"g = {point:g} costs {loss:.3f}"
        ax.annotate(text, (point, loss), offset, textcoords="offset points", ha=side, color=INK)
    ax.set(xlim=(0, 1), ylim=(0, 6), xlabel="predicted probability g", ylabel="cross-entropy")
    return _finish(ax, "upper center")


def _cross_entropy(g: Array, y: float) -> Array:
    z = logit(g)[:, None]
    return loss_and_delta(Objective("log_loss"), "logistic", z, np.full_like(z, y))[0]


def _finish(ax: Axes, legend_place: Any) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=MUTED, alpha=0.15)
    ax.legend(frameon=False, loc=legend_place)
    return ax
