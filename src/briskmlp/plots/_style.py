"""What the figures share: colours, labels and axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from .._arrays import Array

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
POSITIVE, NEGATIVE = PALETTE[0], PALETTE[5]
INK, MUTED = "#1f2933", "#66727f"
MARKERS = "o^sDvPX"  # seven shapes by eight colours tell 56 classes apart
_LONGEST_LABEL = 28
_STRONGEST_TINT = 0.42


def label(name: Any) -> str:
    """A name from the user's data as one short line."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    # Names often differ only at their ends, so the middle goes.
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 11]}…{text[-10:]}"


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # late, as it chooses a backend

    return plt.subplots(figsize=size, layout="constrained")[1]


def literal_legend(ax: Axes, handles: Sequence[Artist], names: Sequence[Any], **style: Any) -> None:
    """A legend in which `$` and a leading `_` are only text."""
    legend = ax.legend(handles, ["-"] * len(handles), **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=label(name), parse_math=False)


def last_step(model: Any) -> Any:
    """The model at the end of a pipeline or a search, or the model itself."""
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_)
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def class_tints(probabilities: Array) -> Array:
    """RGB for probabilities (..., classes): the likeliest class's colour, white where two tie."""
    ranked = np.sort(probabilities, axis=-1)
    margin = ranked[..., -1:] - (ranked[..., -2:-1] if ranked.shape[-1] > 1 else 0)
    colours = to_rgba_array(PALETTE)[probabilities.argmax(axis=-1) % len(PALETTE), :3]
    return 1 - _STRONGEST_TINT * margin.clip(0, 1) * (1 - colours)


def class_leads(probabilities: Array) -> list[Array]:
    """How far each class that wins somewhere is ahead of the rest. Boundaries are where it is 0."""
    winners = np.unique(probabilities.argmax(axis=-1))[:-1]  # the others outline the last
    return [probabilities[..., k] - np.delete(probabilities, k, -1).max(axis=-1) for k in winners]
