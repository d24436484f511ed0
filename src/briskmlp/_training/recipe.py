"""How the tabular presets shape and train their networks. docs/accuracy.md gives the reasons."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._model.encoder import Encoder
from .._model.model import embedding_for
from .._model.target import ClassTarget, RegressionTarget
from .._network.architecture import Architecture, Network
from .._network.initialisation import from_data
from .._network.settings import Objective, Optimiser

PRESETS = ("fast", "default", "best")
_MOST_HELD_OUT = 20_000  # rows; more would choose no better, and are of more use in training


@dataclass(frozen=True)
class Recipe:
    """One member of a bag."""

    hidden: tuple[int, ...]
    steps: int
    batch_size: int
    rate: float
    activation: str = "relu"
    dropout: float = 0.1
    weight_decay: float = 0.02
    waves: int = 0
    frequency_scale: float = 0.1
    fold: int = 0  # the one it holds out
    team: int = 0  # a team covers the folds once; teams are weighted by their held-out loss

    def architecture(
        self, encoder: Encoder, target: ClassTarget | RegressionTarget
    ) -> Architecture:
        embedding = embedding_for(encoder, self.waves, ramps=True)
        widths = (embedding.width, *self.hidden, target.n_outputs)
        return Architecture(widths, self.activation, target.output, True, embedding)


@dataclass(frozen=True)
class Plan:
    slots: int  # rows are dealt into this many parts, of which the first are the members' folds
    members: tuple[Recipe, ...]  # the most useful first, as a time limit drops the last

    @property
    def folds(self) -> int:
        return 1 + max(recipe.fold for recipe in self.members)


def _base_recipe(rows: int, target: ClassTarget | RegressionTarget) -> Recipe:
    batch_size = min(rows, 64 if rows < 1500 else 128 if rows < 8000 else 256)
    # Large tables need more steps but fewer epochs: 5 at a million rows, and never under 1.
    steps = min(200 + rows, 2000)
    steps = max(steps, int(2000 * (rows / 25_000) ** 0.62), math.ceil(rows / batch_size))
    if isinstance(target, ClassTarget):
        return Recipe((128, 128, 128), steps, batch_size, 0.06)
    return Recipe((128, 128, 128), steps, batch_size, 0.12, "silu")


def _varied(base: Recipe) -> list[Recipe]:
    """No setting suits every table, and members that differ gain more from being averaged."""
    other = "silu" if base.activation == "relu" else "relu"
    return [
        base,
        replace(base, activation="silu", weight_decay=0.06, dropout=0.15),
        replace(base, activation=other, dropout=0.05),
        replace(base, weight_decay=0.06, dropout=0.2),
        replace(base, activation="silu", waves=8),
    ]


def _team(recipes: list[Recipe], team: int) -> list[Recipe]:
    return [replace(recipe, fold=fold, team=team) for fold, recipe in enumerate(recipes)]


def plan_for(
    preset: str, rows: int, encoder: Encoder, target: ClassTarget | RegressionTarget
) -> Plan:
    """`rows` is the size of the whole training set."""
    base = _base_recipe(rows, target)
    if preset == "fast":
        steps = max(int(0.6 * base.steps), math.ceil(rows / base.batch_size))
        quick = replace(base, hidden=(96, 96), steps=steps)
        slots, members = 8, _team(_varied(quick)[:2], 0)
    else:
        slots, members = 5, _team(_varied(base), 0)
    if preset == "best":
        flexible = replace(
            base, hidden=(192, 192, 192), steps=int(1.5 * base.steps), weight_decay=0.01
        )
        cautious = replace(base, hidden=(128,), activation="silu", weight_decay=0.15, dropout=0.3)
        members += _team(
            [replace(flexible, waves=8 * (i % 2), frequency_scale=3.0) for i in range(5)], 1
        )
        members += _team([cautious] * 5, 2)
    return Plan(max(slots, rows // _MOST_HELD_OUT), tuple(members))


def initial_network(
    recipe: Recipe,
    encoder: Encoder,
    target: ClassTarget | RegressionTarget,
    sample: Array,
    rng: np.random.Generator,
) -> Network:
    """`sample` is a few hundred encoded training rows."""
    return from_data(recipe.architecture(encoder, target), sample, recipe.frequency_scale, rng)


def _factors(name: str, size: int) -> tuple[float, float]:
    """A parameter's factors on the rate and on weight decay.

    Adam's steps do not depend on the gradient's size, so a sum of `size` terms needs 1/√size.
    """
    return {
        "weights": (size**-0.5, 1.0),
        "biases": (0.1, 0.0),
        "scales": (6.0, 6.0),
        "ramps": (0.3 * size**-0.5, 0.3),
    }.get(name.partition(".")[0], (0.1, 0.01))


def engine_for(recipe: Recipe, network: Network, dropout_seed: int, n_jobs: int | None) -> Engine:
    shapes = network.architecture.shapes()
    scales = tuple((name, *_factors(name, shape[0])) for name, shape in shapes.items())
    optimiser = Optimiser("adam", 0.9, 0.95, 1e-8, True, dropout_seed, scales)
    loss = "squared_error" if network.architecture.output == "identity" else "log_loss"
    return Engine(network, Objective(loss), optimiser, n_jobs=n_jobs)
