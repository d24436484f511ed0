"""Training one network of an ensemble, and keeping the best that it has been."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._engine.engine import CancelledError, Engine, Losses
from .._engine.rows import Rows
from .._kernels.compiling import working_time
from .._model.losses import Calibration, HeldOut, Loss
from .._network.architecture import Network, from_vector, to_vector
from .derived.features import Features
from .loop import run_epochs
from .recipe import Recipe
from .schedules import annealed

CHECKS = 24  # held-out checks in a run
_NEWEST_IN_AVERAGE = 0.4
_DIVERGED = 1000  # times the loss of an untrained network
_PART_WORK = 5e7  # vector operations between looks at the clock, when there is a deadline


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    network: Network
    held_out: HeldOut | None  # its logits on rows that it was not trained on
    loss: float  # on those rows
    training_losses: list[float]  # for each round
    validation_losses: list[float]
    finished: bool
    share_of_steps: float = 1.0  # of its recipe's, which a time limit cuts
    diverged: bool = False
    features: tuple[Features, ...] = ()  # what it reads beyond the problem's encoder
    held: Array | None = None  # the positions of the held-out rows, if they are in memory


def _untrained_loss(engine: Engine, loss: Loss, rows: Rows) -> float:
    """The loss of logits that are all 0. It is near 1, unless the targets have far outliers."""
    if engine.architecture.widths[-1] != rows.y.shape[1]:
        return 1.0
    g = loss.predictions(np.zeros_like(rows.y), Calibration())
    return loss.mean(g, rows.y, rows.weights if len(rows.weights) else np.ones(len(g)))


class BestSoFar:
    """A monitor that scores held-out rows after each round and keeps the best parameters.

    What is scored is a running average of the parameters over the rounds: while the rate is high,
    it is better than any one round's. Held-out losses are recorded after calibration.
    """

    def __init__(
        self, engine: Engine, recipe: Recipe, loss: Loss, rows: Rows, chosen: Array
    ) -> None:
        self._engine, self._recipe, self._rows, self._chosen = engine, recipe, rows, chosen
        self._loss = loss
        self._y = rows.y[chosen]
        self._weights = rows.weights[chosen] if len(rows.weights) else np.ones(len(chosen))
        self._calibration = Calibration()
        self._ceiling = _DIVERGED * max(_untrained_loss(engine, loss, rows), 1.0)
        self.best_flat = engine.flat.copy()
        self.best_held_out: HeldOut | None = None
        self.best_loss = math.inf
        self.training_losses: list[float] = []
        self.validation_losses: list[float] = []
        self._average: Array | None = None

    def __call__(self, losses: Losses) -> bool:
        outputs = self._engine.architecture.widths[-1]
        self.training_losses.append(self._loss.from_kernel(losses.data, outputs))
        if self.has_diverged or not np.isfinite(self._engine.flat).all():
            self.training_losses[-1] = math.inf
            self.validation_losses += [math.nan] * bool(len(self._chosen))
            return True
        if not len(self._chosen):
            self.best_flat[:] = self._engine.flat
            return False
        live = self._engine.flat.copy()
        if self._average is None:
            self._average = live.copy()
        self._average += _NEWEST_IN_AVERAGE * (live - self._average)
        self._engine.flat[:] = self._average
        try:
            z = self._engine.predict(self._rows, self._chosen, raw=True)
        finally:
            self._engine.flat[:] = live
        held_out = HeldOut(z, self._y, self._weights)
        loss, self._calibration = self._loss.calibrated(held_out, self._calibration)
        self.validation_losses.append(loss)
        if loss <= self.best_loss:
            self.best_flat[:], self.best_held_out, self.best_loss = self._average, held_out, loss
        return False

    @property
    def has_diverged(self) -> bool:
        return not all(loss < self._ceiling for loss in self.training_losses[-1:])

    def member(self, finished: bool, effort: float = 1.0) -> Member:
        """`effort` is the share of the recipe's steps that this engine was meant to take."""
        engine, curves = self._engine, (self.training_losses, self.validation_losses)
        is_unchecked = not self.training_losses and np.isfinite(engine.flat).all()
        network = engine.network(None if is_unchecked else self.best_flat)
        share = engine.steps / (effort * self._recipe.steps)
        return Member(
            self._recipe,
            network,
            self.best_held_out,
            self.best_loss,
            *curves,
            finished,
            share,
            self.has_diverged,
        )

    def snapshot(self) -> dict[str, Array]:
        """All that calls have changed, for a checkpoint. It does not depend on the CPU."""
        arrays = {
            "scores": np.array([self.best_loss, self._calibration.scale]),
            "training_losses": np.array(self.training_losses),
            "validation_losses": np.array(self.validation_losses),
        }
        for name, flat in ("best", self.best_flat), ("average", self._average):
            if flat is not None:
                network = self._engine.network(flat)
                arrays[name] = to_vector(network.architecture, network.parameters)
        return arrays | ({"logits": self.best_held_out.z} if self.best_held_out else {})

    def restore(self, snapshot: dict[str, Array]) -> None:
        def flat(name: str) -> Array:
            return self._engine.packed(from_vector(self._engine.architecture, snapshot[name]))

        self.best_loss, scale = snapshot["scores"].tolist()
        self._calibration = Calibration(scale)
        self.training_losses = snapshot["training_losses"].tolist()
        self.validation_losses = snapshot["validation_losses"].tolist()
        self.best_flat = flat("best")
        self._average = flat("average") if "average" in snapshot else None
        if "logits" in snapshot:
            self.best_held_out = HeldOut(snapshot["logits"], self._y, self._weights)


class RoundSchedule:
    """The batches and rates of one network: whole batches from endless shuffles, in equal rounds.

    If the recipe's steps would not be done by the deadline, each step counts for more, so that
    the rate still falls to 0 in time.
    """

    def __init__(
        self,
        recipe: Recipe,
        rows: Rows,
        chosen: Array,
        rng: np.random.Generator,
        step_work: float,
        deadline: float,
    ) -> None:
        self._recipe, self._rows, self._chosen, self._rng = recipe, rows, chosen, rng
        self._deadline, self._part_steps = deadline, max(1, int(_PART_WORK / step_work))
        self._queue = chosen[:0]
        self._round = self._taken = 0
        self._started = working_time()
        self._position = 0.0  # in the recipe's steps
        self._stride = 1.0
        self.changed: Callable[[Rows, Array], tuple[Rows, Array]] | None = None

    @property
    def progress(self) -> float:
        return min(1.0, self._position / self._recipe.steps)

    @property
    def is_over(self) -> bool:
        return self.progress >= 1 or working_time() >= self._deadline

    def epoch(self) -> Iterable[tuple[Rows, Array]]:
        self._round = max(self._round, int(self.progress * CHECKS)) + 1
        end = self._recipe.steps * self._round / CHECKS
        while True:
            steps = max(1, math.ceil((end - self._position) / self._stride))
            steps = min(steps, self._part_steps * (1 if math.isfinite(self._deadline) else 50))
            part = self._rows, self._take(steps * self._recipe.batch_size)
            yield self.changed(*part) if self.changed else part
            self._position += steps * self._stride
            self._taken += steps
            now = working_time()
            affordable = (self._deadline - now) * self._taken / max(now - self._started, 1e-9)
            self._stride = max(1.0, (self._recipe.steps - self._position) / max(affordable, 1.0))
            if self._position >= end or self.is_over:
                return

    def for_batches(self, first_step: int, count: int) -> Array:
        recipe = self._recipe
        progress = (self._position + self._stride * (np.arange(count) + 0.5)) / recipe.steps
        return annealed(progress, recipe.rate, recipe.weight_decay, recipe.dropout)

    def _take(self, count: int) -> Array:
        shuffles = math.ceil((count - len(self._queue)) / len(self._chosen))
        if shuffles > 0:
            fresh = [self._rng.permutation(self._chosen) for _ in range(shuffles)]
            self._queue = np.concatenate([self._queue, *fresh])
        taken, self._queue = self._queue[:count], self._queue[count:]
        return taken


def train_member(
    engine: Engine, recipe: Recipe, schedule: RoundSchedule, best: BestSoFar
) -> Member:
    """If the engine is cancelled, the member is the best that it was until then."""
    finished = False
    with contextlib.suppress(CancelledError):
        run_epochs(
            engine,
            schedule,
            schedule,
            lambda losses: best(losses) or schedule.is_over,
            recipe.batch_size,
            CHECKS,
        )
        finished = True
    return best.member(finished)
