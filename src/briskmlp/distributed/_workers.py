"""Training on a cluster: copies of each network take a round side by side, and are then averaged.

A lane is a worker and the shards that stay on it. The networks are independent, so a lane trains
another while one waits for its average. Averaged copies learn less than one whole run, so there are
only as many as keep the lanes busy. They move on to the next lanes with each round.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future

from .._arrays import Array
from .._engine.layout import ceil_div
from .._model.losses import Loss
from .._network.architecture import Architecture, Network, from_vector
from .._training.learner import Learner, load_state, portable_state
from .._training.recipe import Recipe
from .._training.rounds import Round
from .._training.shards import Shard
from ._cluster import WorkerLeftError, in_groups, results, submit, workers_of

INTERVAL = 500  # steps between averages; docs/scaling.md has the measurement
FEWEST_STEPS = 4_000  # for each copy: more copies do not make up for a run shorter than this
_TASKS_A_THREAD = 1.5  # so that no thread idles while a network waits for its average
_AVERAGED_AT_ONCE = 10


@sizeof.register(Shard)
def _shard_bytes(shard: Shard) -> int:
    """Tells Dask to bring tasks to a shard, and not the shard to them."""
    return shard.rows.x.nbytes + shard.rows.y.nbytes + shard.rows.weights.nbytes


class _Average(NamedTuple):
    """The mean of some copies of a network."""

    state: Array
    steps: int
    losses: Array  # of each round in this stretch
    count: int  # type: ignore[assignment]


@dataclass(frozen=True)
class _Work:
    recipe: Recipe
    loss: Loss
    architecture: Architecture
    dropout_seed: int
    round_: Round
    visit: int
    seed: tuple[int, ...]


def lanes_for(threads: dict[str, int], members: int) -> list[str]:
    """A worker for each lane. One lane keeps as many threads busy as there are members."""
    turns = range(ceil_div(max(threads.values()), members))
    return [worker for turn in turns for worker, count in threads.items() if count > turn * members]


class ClusterWorkers:
    def __init__(self, client: Client, lanes: int, recipes: Sequence[Recipe]) -> None:
        self._client, self._members = client, len(recipes)
        needed = math.ceil(_TASKS_A_THREAD * sum(workers_of(client).values()) / len(recipes))
        self._copies = max(1, min(lanes, needed, *(r.steps // FEWEST_STEPS for r in recipes)))
        self.effort = 1 / self._copies
        self._homes = [""] * lanes
        self.threads = min(len(recipes), *workers_of(client).values())
        self.shards: list[Future] = []  # shard i belongs to lane i % lanes
        self._settle()

    def home_of(self, lane: int) -> dict[str, Any]:
        return {"workers": [self._homes[lane]], "allow_other_workers": True}

    def round_steps(self, recipe: Recipe) -> int:
        if self._copies == len(self._homes):
            return INTERVAL
        # Two rounds to a check even out the lanes' loads, and every shard is to be met twice.
        rounds = 2 * max(recipe.checks, ceil_div(len(self.shards), self._copies))
        return min(INTERVAL, ceil_div(recipe.steps, self._copies * rounds))

    def advance(self, learners: Sequence[Learner], rounds: Sequence[Round]) -> None:
        """Each stretch starts from the client's copy, so a lost worker costs one at the most."""
        means = None
        while means is None:
            self._settle()
            with contextlib.suppress(WorkerLeftError):
                means = results(self._client, self._stretch(learners, rounds), self._homes)
        for learner, mean in zip(learners, means, strict=True):
            load_state(learner.engine, mean.state, mean.steps)
            learner.losses += mean.losses.tolist()

    def _stretch(self, learners: Sequence[Learner], rounds: Sequence[Round]) -> list[Future]:
        latest = [
            submit(self._client, _start, portable_state(each.engine), each.engine.steps)
            for each in learners
        ]
        for round_ in rounds:
            latest = [self._round(*pair, round_) for pair in zip(learners, latest, strict=True)]
        return latest

    def _round(self, learner: Learner, start: Future, round_: Round) -> Future:
        lanes, engine = len(self._homes), learner.engine
        copies = []
        for copy in range(self._copies):
            turn = (round_.index + learner.seed[-1]) * self._copies + copy  # members start apart
            visit, shard = divmod(turn, len(self.shards))
            dropout_seed = (engine.optimiser.dropout_seed + 1_000_003 * copy) % 2**31
            seed = (*learner.seed, shard)
            work = _Work(
                learner.recipe, learner.loss, engine.architecture, dropout_seed, round_, visit, seed
            )
            arguments = _train, work, start, self.shards[shard]
            # Tied to the worker, or an idle one would steal the task and copy the whole shard.
            copies.append(submit(self._client, *arguments, workers=[self._homes[shard % lanes]]))
        while len(copies) > 1:
            groups = in_groups(copies, _AVERAGED_AT_ONCE)
            copies = [submit(self._client, _average, *group, priority=1) for group in groups]
        return copies[0]

    def _settle(self) -> None:
        """Give a home to each lane that has none, and move doubled-up lanes to new workers."""
        places = lanes_for(workers_of(self._client), self._members)
        free, homeless = list(places), []
        for lane, home in enumerate(self._homes):
            if home in free:
                free.remove(home)
            else:
                homeless.append(lane)
        for turn, lane in enumerate(homeless):
            self._homes[lane] = (free + places * len(homeless))[turn]


def _start(state: Array, steps: int) -> _Average:
    return _Average(state, steps, np.zeros(0), 1)


def _train(work: _Work, start: _Average, shard: Shard | None) -> _Average:
    if shard is None:
        return start._replace(losses=np.append(start.losses, 0.0), count=0)
    network = Network(work.architecture, from_vector(work.architecture, start.state[0]))
    engine = work.recipe.engine(network, work.loss, work.dropout_seed, n_jobs=1)
    load_state(engine, start.state, start.steps)
    loss = shard.train(engine, work.recipe, work.round_, work.visit, work.seed)
    return _Average(portable_state(engine), engine.steps, np.append(start.losses, loss), 1)


def _average(*parts: _Average) -> _Average:
    count = sum(part.count for part in parts)
    if not count:
        return parts[0]
    state = sum(np.float32(part.count / count) * part.state for part in parts)
    losses = sum(part.count / count * part.losses for part in parts)
    return _Average(np.asarray(state), max(part.steps for part in parts), np.asarray(losses), count)
