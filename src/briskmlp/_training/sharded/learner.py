"""One member of the bag while it trains, and what those who train it must offer."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from ..._arrays import Array
from ..._engine.engine import Engine, Losses, OptimiserState
from ..._network.architecture import from_vector, to_vector
from ..member import BestSoFar, Member
from ..recipe import Recipe
from .legs import Leg

T = TypeVar("T")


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
    seed: tuple[int, int]  # the fit's, and its place in the bag
    engine: Engine
    best: BestSoFar
    losses: list[float]  # of this round's legs
    stopped: bool = False

    def end_round(self) -> None:
        losses, self.losses = self.losses, []
        self.stopped = self.best(Losses(float(np.mean(losses)), 0.0))

    def member(self, finished: bool) -> Member:
        member = self.best.member(finished)
        if not member.training_losses and np.isfinite(self.engine.flat).all():
            return replace(member, network=self.engine.network())
        return member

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


class Crew(Protocol):
    """Holds the shards, and trains on them."""

    threads: int  # on which the members of one copy of the bag train side by side
    effort: float  # the share of a recipe's steps that each copy of a network takes

    def leg_steps(self, recipe: Recipe) -> int:
        """The most steps in one leg."""

    def advance(self, learners: Sequence[Learner], legs: Sequence[Leg]) -> None:
        """Take each learner's engine through the legs, and add their losses to its own."""


def added(results: list[T]) -> T:
    """The `merge` of counts."""
    return functools.reduce(operator.add, results)


class Parts(Protocol):
    """The parts of a table, in order, wherever they are.

    Functions get (position, part). One that returns None leaves the part out from there on.
    """

    def map(self, function: Callable[[int, Any], Any]) -> "Parts": ...

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        """`merge` gets neighbouring results, in order; they may be merged ones themselves."""

    def deal(self, seed: int, rows: int, recipes: Sequence[Recipe]) -> tuple["Parts", Crew]:
        """Store parts that are records. The stored parts, and a crew that trains on them."""
