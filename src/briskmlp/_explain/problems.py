"""Small problems to watch a network learn, each with settings under which it does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array


@dataclass(frozen=True)
class Problem:
    title: str
    x: Array  # float64 (rows, inputs)
    y: Array  # (rows,) classes or numbers
    is_classification: bool
    feature_names: list[str]
    target_name: str
    settings: dict[str, Any]  # of the estimator
    notes: Sequence[str] = ()
    scaled: Collection[str] = ()  # the names whose values are not in their own units


def settings(hidden: int, learning_rate: float, epochs: int) -> dict[str, Any]:
    """The textbook's training: one example at a time, with no momentum, penalty or early stop."""
    return {
        "hidden_layer_sizes": (hidden,),
        "activation": "tanh",
        "solver": "sgd",
        "batch_size": 1,
        "learning_rate_init": learning_rate,
        "max_iter": epochs,
        "momentum": 0.0,
        "alpha": 0.0,
        "tol": 0.0,
        "n_iter_no_change": np.inf,
    }


def xor() -> Problem:
    x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    return Problem("XOR", x, y, True, ["x1", "x2"], "y", settings(4, 0.2, 200))


def spiral() -> Problem:
    rng, arms = np.random.default_rng(0), np.repeat(np.arange(3), 60)
    radius = np.tile(np.linspace(0.2, 2, 60), 3)
    angle = 2 * np.pi * arms / 3 + 2 * radius + rng.normal(0, 0.17, len(arms))
    x = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    labels = np.array(["A", "B", "C"])[arms]
    return Problem("A spiral", x.round(2), labels, True, ["x1", "x2"], "y", settings(8, 0.03, 200))


def sine() -> Problem:
    x = np.linspace(-3, 3, 61)
    y = np.sin(1.5 * x) + np.random.default_rng(0).normal(0, 0.12, len(x))
    return Problem(
        "A noisy sine", x[:, None], y.round(2), False, ["x"], "y", settings(4, 0.03, 300)
    )


BUILT_IN = {"xor": xor, "spiral": spiral, "sine": sine}
