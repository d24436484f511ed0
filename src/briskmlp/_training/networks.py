"""From a recipe to a network, and to the engine that trains it."""

import itertools
import math
from typing import Any

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._model.encoder import Encoder
from .._model.losses import Loss
from .._model.target import Target
from .._network.architecture import Architecture, Network
from .._network.settings import Optimiser
from .initialisation import from_data
from .monotone import ProjectedEngine
from .recipe import Recipe

STARTING_ROWS = 512  # on which the first weights are set
# For planning under a time limit: the weights that a core trains on one row in a second, and the
# least share of its steps with which a network is worth starting.
_WEIGHTS_A_SECOND = 6e9
_LEAST_SHARE_OF_RUN = 0.4


def new_engine(
    recipe: Recipe,
    encoder: Encoder,
    target: Target,
    sample: Array,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Engine:
    """`sample` is a few hundred encoded training rows."""
    network = from_data(recipe, recipe.architecture(encoder, target), sample, rng)
    return engine_for(recipe, network, target.loss, int(rng.integers(2**31)), n_jobs)


def _factors(name: str, size: int) -> tuple[float, float]:
    """A parameter's factors on the rate and on weight decay.

    Adam's steps do not depend on the gradient's size, so a sum of `size` terms needs 1/√size.
    """
    return {
        "weights": (size**-0.5, 1.0),
        "biases": (0.1, 0.0),
        "scales": (6.0, 6.0),
        "ramps": (0.3 * size**-0.5, 0.3),
        "levels": (0.1, 0.3),
    }.get(name.partition(".")[0], (0.1, 0.01))


def engine_for(
    recipe: Recipe, network: Network, loss: Loss, dropout_seed: int, n_jobs: int | None
) -> Engine:
    shapes = network.architecture.shapes()
    scales = tuple((name, *_factors(name, shape[0])) for name, shape in shapes.items())
    optimiser = Optimiser("adam", 0.9, 0.95, 1e-8, True, dropout_seed, scales)
    options: Any = {"n_jobs": n_jobs, "precision": recipe.precision}
    if recipe.signs is None:
        return Engine(network, loss.objective, optimiser, **options)
    return ProjectedEngine(network, loss.objective, optimiser, **options).constrain(recipe.signs)


def cost_of(recipe: Recipe, encoder: Encoder, target: Target) -> float:
    """Weights times the rows that they are trained on."""
    return float(
        recipe.steps * recipe.batch_size * weights_in(recipe.architecture(encoder, target))
    )


def weights_in(architecture: Architecture) -> int:
    """Those of the layers, which every row meets."""
    return sum(map(math.prod, itertools.pairwise(architecture.widths)))


def affordable_count(costs: list[float], workers: int, seconds: float) -> int:
    """How many networks to train. A few that get far beat many that barely start."""
    affordable = np.cumsum(costs) * _LEAST_SHARE_OF_RUN <= seconds * workers * _WEIGHTS_A_SECOND
    if affordable.all():
        return len(costs)
    return max(workers, int(affordable.sum()) // workers * workers)
