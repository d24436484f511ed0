"""A sharded run: rounds, held-out checks between them, and checkpoints."""

import math
import warnings
from collections.abc import Callable, Sequence

from ..._engine.thread_pool import run_together
from ..._engine.threads import thread_count
from ..._errors import DataWarning
from ..member import Member
from .checkpoint import Checkpoint
from .learner import Learner, Workers
from .rounds import RoundPlanner


def train_learners(
    learners: Sequence[Learner],
    workers: Workers,
    deadline: float,
    checkpoint: Checkpoint | None,
    place: tuple[float, int],
    report: Callable[[float], None],
) -> tuple[list[Member], bool]:
    """The members, and whether Ctrl-C ended the run. `place` is from `Checkpoint.resume`."""
    recipes = [learner.recipe for learner in learners]
    effort = workers.effort
    rounds = max(
        math.ceil(effort * recipe.steps / workers.round_steps(recipe)) for recipe in recipes
    )
    planner = RoundPlanner(
        rounds, effort, max(recipe.steps for recipe in recipes), deadline, *place
    )
    try:
        while not planner.is_over and (active := [each for each in learners if not each.stopped]):
            report(planner.done)
            before, stretch = planner.checks, planner.stretch()
            workers.advance(active, stretch)
            planner.record(stretch)
            is_due = planner.checks > before or planner.is_over
            _check([learner for learner in active if is_due or learner.has_diverged])
            if checkpoint:
                _save(checkpoint, learners, planner)
    except KeyboardInterrupt:
        if not planner.index:
            raise
        return [learner.best.member(False, effort) for learner in learners], True
    return [learner.best.member(not learner.stopped, effort) for learner in learners], False


def _check(learners: Sequence[Learner]) -> None:
    """Side by side, as all training waits for it."""
    waiting = iter(learners)

    def work() -> None:
        for learner in waiting:
            learner.check()

    if learners:
        run_together([work] * thread_count(learners[0].engine.n_jobs), abandon=lambda: None)


def _save(checkpoint: Checkpoint, learners: Sequence[Learner], planner: RoundPlanner) -> None:
    """A full disk must not end the run that the checkpoint is there to protect."""
    try:
        checkpoint.save(learners, planner.done, planner.index)
    except OSError as error:
        message = f"The checkpoint {checkpoint.path} could not be renewed: {error.strerror}."
        warnings.warn(message, DataWarning, stacklevel=2)
