"""The course of a run: legs, held-out checks after each round, and checkpoints."""

import math
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..._engine.threads import thread_count
from ..._errors import DataWarning
from ..member import Member
from .checkpoint import Checkpoint
from .learner import Crew, Learner
from .legs import Pace


def train_learners(
    learners: Sequence[Learner],
    crew: Crew,
    deadline: float,
    checkpoint: Checkpoint | None,
    place: tuple[float, int],
    report: Callable[[float], None],
) -> tuple[list[Member], bool]:
    """The members, and whether Ctrl-C ended the run. `place` is from `Checkpoint.resume`."""
    recipes = [learner.recipe for learner in learners]
    effort = crew.effort
    legs = max(math.ceil(effort * recipe.steps / crew.leg_steps(recipe)) for recipe in recipes)
    pace = Pace(legs, effort, max(recipe.steps for recipe in recipes), deadline, *place)
    try:
        while not pace.is_over and (active := [each for each in learners if not each.stopped]):
            report(pace.done)
            before, stretch = pace.round, pace.stretch()
            crew.advance(active, stretch)
            pace.record(stretch)
            is_due = pace.round > before or pace.is_over
            _check([learner for learner in active if is_due or learner.has_diverged])
            if checkpoint:
                _save(checkpoint, learners, pace)
    except KeyboardInterrupt:
        if not pace.index:
            raise
        return [learner.member(finished=False) for learner in learners], True
    report(1.0)
    return [learner.member(finished=not learner.stopped) for learner in learners], False


def _check(learners: Sequence[Learner]) -> None:
    """Side by side, as all training waits for it."""
    if learners:
        with ThreadPoolExecutor(thread_count(learners[0].engine.n_jobs), "briskmlp") as pool:
            list(pool.map(Learner.end_round, learners))


def _save(checkpoint: Checkpoint, learners: Sequence[Learner], pace: Pace) -> None:
    """A full disk must not end the run that the checkpoint is there to protect."""
    try:
        checkpoint.save(learners, pace.done, pace.index)
    except OSError as error:
        message = f"The checkpoint {checkpoint.path} could not be renewed: {error.strerror}."
        warnings.warn(message, DataWarning, stacklevel=2)
