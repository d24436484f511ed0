"""How the tabular presets shape and train their networks. docs/accuracy.md gives the reasons."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._model import embedding_for
from .._network.architecture import Architecture, Array, Network
from .._network.engine import Engine
from .._network.initialisation import from_data
from .._network.settings import Objective, Optimiser
from .._table.encoder import Encoder
from .._table.target import Classes, Quantities

PRESETS = ("fast", "default", "best")


@dataclass(frozen=True)
class Recipe:
    """One member of a bag."""

    hidden: tuple[int, ...]
    steps: int
    batch_size: int
    rate: float
    fold: int = 0  # the one it holds out
    setting: int = 0  # members of one setting share one weight in the bag
    activation: str = "relu"
    waves: int = 16
    frequency_scale: float = 1.0
    ramps: bool = True
    dropout: float = 0.1
    weight_decay: float = 0.02
    smoothing: float = 0.0
    ramp_rate: float = 0.3
    ramp_decay: float = 0.3
    level_rate: float = 0.1
    wave_rate: float = 0.1
    scale_rate: float = 6.0
    scale_decay: float = 6.0
    beta_2: float = 0.95
    averaging: float = 0.0


@dataclass(frozen=True)
class Plan:
    folds: int
    members: tuple[Recipe, ...]


def plan_for(preset: str, rows: int, encoder: Encoder, target: Classes | Quantities) -> Plan:
    """`rows` is the size of the whole training set."""
    batch_size = min(rows, 64 if rows < 1500 else 128 if rows < 8000 else 256)
    epochs = 32 if rows < 100_000 else 32 * math.sqrt(100_000 / rows) ** 1.2
    steps = max(int(epochs * 0.8 * rows / batch_size), min(2000, 100 + 3 * rows))
    base = Recipe((128,) * 3, steps, batch_size, 0.08 if isinstance(target, Classes) else 0.2)
    if preset == "fast":
        base = replace(base, hidden=(64, 64), steps=steps // 2)
    scales = (0.1, 0.3, 1.0, 3.0, 10.0)
    return Plan(5, tuple(replace(base, fold=i, frequency_scale=s) for i, s in enumerate(scales)))


def initial_network(
    recipe: Recipe,
    encoder: Encoder,
    target: Classes | Quantities,
    sample: Array,
    rng: np.random.Generator,
) -> Network:
    """`sample` is a few hundred encoded training rows."""
    embedding = embedding_for(encoder, recipe.waves, recipe.ramps)
    widths = (embedding.width, *recipe.hidden, target.n_outputs)
    architecture = Architecture(widths, recipe.activation, target.output, True, embedding)
    return from_data(architecture, sample, recipe.frequency_scale, rng)


def engine_for(recipe: Recipe, network: Network, dropout_seed: int, n_jobs: int | None) -> Engine:
    scales = []
    for name, shape in network.architecture.shapes().items():
        # Adam's steps do not depend on the gradient's size, so a sum of n terms needs 1/√n.
        rate, decay = {
            "weights": (shape[0] ** -0.5, 1.0),
            "biases": (0.1, 0.0),
            "scales": (recipe.scale_rate, recipe.scale_decay),
            "ramps": (recipe.ramp_rate * shape[0] ** -0.5, recipe.ramp_decay),
            "levels": (recipe.level_rate, 0.01),
            "gains": (0.1, 0.01),
        }.get(name.partition(".")[0], (recipe.wave_rate, 0.01))
        scales.append((name, rate, decay))
    optimiser = Optimiser("adam", 0.9, recipe.beta_2, 1e-8, True, dropout_seed, tuple(scales))
    loss = "squared_error" if network.architecture.output == "identity" else "log_loss"
    return Engine(network, Objective(loss, smoothing=recipe.smoothing), optimiser, n_jobs=n_jobs)
