"""Small problems to watch a network learn, each with settings under which it does."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._arrays import Array
from .._errors import InputError
from .._estimators.mlp.classifier import MLPClassifier
from .._estimators.mlp.regressor import MLPRegressor
from .._messages import counted, listing, quoted
from .batch import prepare

ADAM_RATE = 0.01
MOMENTUM = 0.9


@dataclass(frozen=True)
class RunSettings:
    """The settings of a run. The defaults are the textbook's: a row at a time, and no penalty."""

    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    loss: str = "log_loss"
    output_activation: str = "auto"
    activation: str = "tanh"
    solver: str = "sgd"  # or "momentum", "nesterov", "adam" or "lbfgs"
    decay: float = 0.0  # p in η₀ / (1 + epoch)^p
    batch_size: int = 1
    seed: int = 0

    def changed(self, **changes: Any) -> Self:
        """These settings with some changed. Adam brings a rate of its own, unless one is given."""
        if changes.get("solver") == "adam":
            changes.setdefault("learning_rate", ADAM_RATE)
        return replace(self, **changes)

    def parameters(self) -> dict[str, Any]:
        """The settings as parameters of MLPClassifier or MLPRegressor."""
        has_momentum = self.solver in ("momentum", "nesterov")
        output = self.output_activation
        return {
            "hidden_layer_sizes": self.hidden,
            "activation": self.activation,
            "loss": self.loss,
            **({} if output == "auto" else {"output_activation": output}),
            "solver": "sgd" if has_momentum else self.solver,
            "momentum": MOMENTUM if has_momentum else 0.0,
            "nesterovs_momentum": self.solver == "nesterov",
            "learning_rate": "epoch_decay" if self.decay else "constant",
            "learning_rate_init": self.learning_rate,
            "power_t": self.decay,
            "batch_size": self.batch_size,
            "max_iter": self.epochs,
            "alpha": 0.0,
            "tol": 0.0,
            "n_iter_no_change": math.inf,
            "random_state": self.seed,
        }


@dataclass(frozen=True)
class Scaling:
    """How a column's values become the network's: u = (value - centre) / scale.

    With a limit, the network sees u / √(1 + (u / limit)²).
    """

    centre: float
    scale: float
    limit: float | None = None
    is_date: bool = False  # in seconds since 1970


@dataclass(frozen=True)
class TracedProblem:
    title: str
    x: Array  # float64 (rows, inputs)
    y: Array  # (rows,) classes or numbers
    is_classification: bool
    feature_names: list[str]
    target_name: str
    settings: RunSettings
    source: str  # a built-in problem's name, or a file's
    options: dict[str, Any] = field(default_factory=dict)  # for `trace_data` to read that file
    row_numbers: Array | None = None  # in the file, from 1
    notes: Sequence[str] = ()
    scalings: Mapping[str, Scaling] = field(default_factory=dict)  # by input's or target's name

    def point(self, text: str) -> tuple[list[float], Any]:
        """The inputs and the target in a text such as "0.5,-1,A"."""
        count, classes = self.x.shape[1], {str(name): name for name in np.unique(self.y).tolist()}
        *inputs, target = text.split(",", count)
        try:
            numbers = list(map(float, inputs if self.is_classification else [*inputs, target]))
        except ValueError:
            numbers = [math.nan]
        if len(inputs) < count or not np.isfinite(numbers).all():
            raise InputError(
                f"--point: give {counted(count, 'number')} for the inputs and then the target, "
                f"with commas between, not {quoted(text)}."
            )
        if not self.is_classification:
            return numbers[:-1], numbers[-1]
        if target not in classes:
            raise InputError(
                f"--point: {quoted(target)} is not among the classes, {listing(list(classes))}."
            )
        return numbers, classes[target]

    def with_points(self, points: Sequence[tuple[list[float], Any]]) -> "TracedProblem":
        x = np.vstack([self.x, *(inputs for inputs, _ in points)])
        y = np.append(self.y, np.array([target for _, target in points], self.y.dtype))
        return replace(self, x=x, y=y)

    def estimator(self, settings: RunSettings) -> Any:
        kind = MLPClassifier if self.is_classification else MLPRegressor
        batch_size = min(settings.batch_size, len(self.x))
        return kind(**replace(settings, batch_size=batch_size).parameters())

    def mean_loss(self, model: Any) -> float:
        """The textbook's mean loss. An unfitted model has the weights that its seed gives."""
        return float(prepare(model, self.x, self.y).forward()[1].mean())

    def fit(self, model: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the run's length is as planned
            return model.fit(self.x, self.y)


def xor() -> TracedProblem:
    x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    return TracedProblem("XOR", x, y, True, ["x1", "x2"], "y", RunSettings((4,), 0.2, 200), "xor")


def spiral() -> TracedProblem:
    rng, arms = np.random.default_rng(0), np.repeat(np.arange(3), 60)
    radius = np.tile(np.linspace(0.2, 2, 60), 3)
    angle = 2 * np.pi * arms / 3 + 2 * radius + rng.normal(0, 0.17, len(arms))
    x = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    labels = np.array(["A", "B", "C"])[arms]
    settings = RunSettings((8,), 0.03, 200)
    return TracedProblem(
        "A spiral", x.round(2), labels, True, ["x1", "x2"], "y", settings, "spiral"
    )


def sine() -> TracedProblem:
    x = np.linspace(-3, 3, 61)
    y = np.sin(1.5 * x) + np.random.default_rng(0).normal(0, 0.12, len(x))
    settings = RunSettings((4,), 0.03, 300, "squared_error")
    return TracedProblem(
        "A noisy sine", x[:, None], y.round(2), False, ["x"], "y", settings, "sine"
    )


BUILT_IN = {"xor": xor, "spiral": spiral, "sine": sine}
