"""One network while it trains: its held-out checks, the best that it has been, and its state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._arrays import Array
from .._derived.features import Features
from .._engine.engine import Engine, OptimiserState
from .._model.losses import Calibration, HeldOut, Loss
from .._network.architecture import Network, from_vector, to_vector
from .inputs import Inputs
from .recipe import Recipe
from .rounds import Round, passes

_NEWEST_IN_AVERAGE = 0.4
_LEAST_GAIN = 1e-4  # that renews a recipe's patience
_ROUND_NUMBERS = 1 << 21  # in the rows, or the positions of rows, that a round in memory copies


@dataclass(frozen=True)
class Member:
    """A trained network, with what is known of it."""

    recipe: Recipe
    network: Network
    held_out: HeldOut | None  # its logits on rows that it was not trained on
    held: Array  # the positions of those rows
    loss: float  # on them
    training_losses: list[float]  # at each check; the last is infinite if it diverged
    validation_losses: list[float]
    finished: bool
    share_of_steps: float  # of its recipe's, which a time limit or its patience cuts
    features: tuple[Features, ...] = ()  # what it reads beyond the problem's encoder

    @property
    def has_diverged(self) -> bool:
        return math.inf in self.training_losses


class Learner:
    """A network in training, which is checked on held-out rows and keeps its best parameters.

    What is checked is a running average of the parameters, after calibration: while the rate is
    high, it is better than any one moment's. A plain network is checked as it is.
    """

    def __init__(
        self,
        recipe: Recipe,
        loss: Loss,
        seed: tuple[int, int],
        engine: Engine,
        inputs: Inputs,
        held: Array,
        ceiling: float,
    ) -> None:
        """`held` are positions in `inputs`. A training loss above `ceiling` is divergence."""
        self.recipe, self.loss, self.seed, self.engine = recipe, loss, seed, engine
        self._inputs, self._places = inputs.among(held)
        self._y, weights = inputs.rows.y[held], inputs.rows.weights
        self._weights = weights[held] if len(weights) else np.broadcast_to(1.0, len(held))
        self._held, self._ceiling = held, ceiling
        self._best, self._average, self._logits = engine.flat.copy(), np.zeros(0), np.zeros(0)
        self._calibration = Calibration()
        self.losses: list[float] = []  # of the rounds since the last check
        self._training_losses: list[float] = []
        self._validation_losses: list[float] = []

    @property
    def has_stopped(self) -> bool:
        """Whether the network has diverged, or has run out of patience."""
        if math.inf in self._training_losses[-1:]:
            return True
        watched = self._validation_losses or self._training_losses
        if len(watched) <= self.recipe.patience + 1:
            return False
        since = -int(self.recipe.patience) - 1
        return min(watched[since:]) > min(watched[:since]) - _LEAST_GAIN

    def check(self) -> None:
        engine, outputs = self.engine, self.engine.architecture.widths[-1]
        loss, self.losses = self.loss.from_kernel(sum(self.losses) / len(self.losses), outputs), []
        if not (loss < self._ceiling and np.isfinite(engine.flat).all()):
            self._training_losses.append(math.inf)
            return
        if len(self._held):
            self._validate()
        else:
            self._best[:] = engine.flat
        self._training_losses.append(loss)

    def _validate(self) -> None:
        flat = self.engine.flat
        live = flat.copy()
        if self.recipe.is_plain or not len(self._average):
            self._average = live.copy()
        self._average += _NEWEST_IN_AVERAGE * (live - self._average)
        flat[:] = self._average
        try:
            z = self._inputs.logits(self.engine, self._places)
        finally:
            flat[:] = live
        held_out = HeldOut(z, self._y, self._weights)
        if self.recipe.is_plain:
            g = self.loss.predictions(z, Calibration())
            loss = self.loss.mean(g, held_out.y, held_out.weights)
        else:
            loss, self._calibration = self.loss.calibrated(held_out, self._calibration)
        if loss <= min(self._validation_losses, default=math.inf):
            self._best[:], self._logits = self._average, z
        self._validation_losses.append(loss)

    def member(self, finished: bool, effort: float) -> Member:
        """The network at its best. `effort` is the share of the steps that were meant for it."""
        return Member(
            self.recipe,
            self.engine.network(self._best),
            HeldOut(self._logits, self._y, self._weights) if len(self._logits) else None,
            self._held,
            min(self._validation_losses, default=math.inf),
            self._training_losses,
            self._validation_losses,
            finished,
            self.engine.steps / (effort * self.recipe.steps),
        )

    def snapshot(self, finished: bool) -> dict[str, Array]:
        """All that training has changed, for a checkpoint. It does not depend on the CPU."""
        arrays = {
            "figures": np.array([self.engine.steps, self._calibration.scale, *self.losses]),
            "training_losses": np.array(self._training_losses),
            "validation_losses": np.array(self._validation_losses),
            "logits": self._logits,
            "best": self._portable(self._best),
        }
        if not finished:
            arrays["state"] = portable_state(self.engine)
        if not finished and len(self._average):
            arrays["average"] = self._portable(self._average)
        return arrays

    def restore(self, snapshot: dict[str, Array]) -> None:
        steps, scale, *self.losses = snapshot["figures"].tolist()
        self._calibration, self._logits = Calibration(scale), snapshot["logits"]
        self._training_losses = snapshot["training_losses"].tolist()
        self._validation_losses = snapshot["validation_losses"].tolist()
        self._best, self.engine.steps = self._packed(snapshot["best"]), int(steps)
        if "state" in snapshot:
            load_state(self.engine, snapshot["state"], int(steps))
        if "average" in snapshot:
            self._average = self._packed(snapshot["average"])

    def _portable(self, flat: Array) -> Array:
        return to_vector(self.engine.architecture, self.engine.network(flat).parameters)

    def _packed(self, vector: Array) -> Array:
        return self.engine.packed(from_vector(self.engine.architecture, vector))


def portable_state(engine: Engine) -> Array:
    """The parameters and the optimiser's moments, a row each, the same on every machine."""
    moments = engine.optimiser_state()
    arrays = engine.network().parameters, moments.first_moment, moments.second_moment
    return np.stack([to_vector(engine.architecture, each) for each in arrays if each])


def load_state(engine: Engine, state: Array, steps: int) -> None:
    parameters, first, *second = (from_vector(engine.architecture, vector) for vector in state)
    engine.load(parameters)
    engine.restore_optimiser(OptimiserState(steps, first, second[0] if second else None))


class Workers(Protocol):
    """Whatever holds the training rows and takes learners through rounds on them."""

    threads: int  # on which learners train side by side
    effort: float  # the share of a recipe's steps that each copy of a network takes

    def round_steps(self, recipe: Recipe) -> int:
        """The most steps in one round."""

    def advance(self, learners: Sequence[Learner], rounds: Sequence[Round]) -> None:
        """Take each learner's engine through the rounds, and add their losses to its own."""


@dataclass
class ThisThread:
    """The `Workers` of rows that are in memory."""

    inputs: Inputs
    training: Array  # positions, shuffled
    threads: int = 1
    effort: float = 1.0

    def round_steps(self, recipe: Recipe) -> int:
        row_numbers = self.inputs.n_columns if recipe.swap_noise else 8
        return max(1, _ROUND_NUMBERS // (recipe.drawn_rows * row_numbers))

    def advance(self, learners: Sequence[Learner], rounds: Sequence[Round]) -> None:
        size = len(self.training)
        for learner in learners:
            engine, recipe, seed = learner.engine, learner.recipe, learner.seed
            for round_ in rounds:
                start, count = (n * recipe.drawn_rows for n in (engine.steps, round_.steps(recipe)))
                if recipe.is_plain and abs(count - size) <= recipe.drawn_rows:
                    # An epoch takes each row once. Otherwise a lucky draw would set a lowest loss,
                    # and the network would run out of patience while it is still learning.
                    start, count = round_.index * size, size
                order = self.training[passes(size, start, count, seed)]
                learner.losses.append(round_.train(engine, recipe, self.inputs, order, seed))
