"""One member of the ensemble while it trains, and what those who train it must offer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._arrays import Array
from ..._engine.engine import Engine, Losses, OptimiserState
from ..._model.losses import Loss
from ..._network.architecture import from_vector, to_vector
from ..member import BestSoFar
from ..recipe import Recipe
from .rounds import Round


def portable_state(engine: Engine) -> Array:
    """(3, parameters): the parameters and Adam's two moments, the same on every machine."""
    moments = engine.optimiser_state()
    assert moments.first_moment
    assert moments.second_moment
    arrays = engine.network().parameters, moments.first_moment, moments.second_moment
    return np.stack([to_vector(engine.architecture, parameters) for parameters in arrays])


def load_state(engine: Engine, state: Array, steps: int) -> None:
    parameters, first, second = (from_vector(engine.architecture, vector) for vector in state)
    engine.load(parameters)
    engine.restore_optimiser(OptimiserState(steps, first, second))


@dataclass
class Learner:
    recipe: Recipe
    loss: Loss
    seed: tuple[int, int]  # the fit's, and its place in the ensemble
    engine: Engine
    best: BestSoFar
    losses: list[float]  # of the rounds since the last check
    stopped: bool = False

    def check(self) -> None:
        losses, self.losses = self.losses, []
        self.stopped = self.best(Losses(float(np.mean(losses)), 0.0))

    def snapshot(self) -> dict[str, Array]:
        own = {
            "state": portable_state(self.engine),
            "counts": np.array([self.engine.steps, self.stopped], np.int64),
            "losses": np.array(self.losses, np.float64),
        }
        return own | self.best.snapshot()

    def restore(self, snapshot: dict[str, Array]) -> None:
        steps, stopped = snapshot["counts"].tolist()
        self.best.restore(snapshot)
        load_state(self.engine, snapshot["state"], steps)
        self.stopped, self.losses = bool(stopped), snapshot["losses"].tolist()

    @property
    def has_diverged(self) -> bool:
        return not math.isfinite(sum(self.losses))


class Workers(Protocol):
    """Holds the shards, and trains on them."""

    threads: int  # on which the members of one copy of the ensemble train side by side
    effort: float  # the share of a recipe's steps that each copy of a network takes

    def round_steps(self, recipe: Recipe) -> int:
        """The most steps in one round."""

    def advance(self, learners: Sequence[Learner], rounds: Sequence[Round]) -> None:
        """Take each learner's engine through the rounds, and add their losses to its own."""
