"""The training loop. Every kind of fit differs only in its source, schedule and monitor."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine, Losses
from .._engine.layout import ceil_div
from .._engine.rows import Rows
from .._engine.shuffling import shuffle
from .._engine.threads import sharing_cores


class Source(Protocol):
    def epoch(self) -> Iterable[tuple[Rows, Array]]:
        """The parts of one epoch, each with the order in which to visit its rows."""


class Schedule(Protocol):
    def for_batches(self, first_step: int, count: int) -> Array:
        """(rate, weight decay, dropout): one row for all of the batches, or a row for each."""


Monitor = Callable[[Losses], bool]  # told each epoch's losses; True stops the run


def run_epochs(
    engine: Engine,
    source: Source,
    schedule: Schedule,
    monitor: Monitor,
    batch_size: int,
    epochs: int,
) -> bool:
    """Train for at most `epochs`. True if the monitor or a non-finite loss ended the run."""
    with sharing_cores():
        for _ in range(epochs):
            data = penalty = 0.0
            seen = 0
            for rows, order in source.epoch():
                settings = schedule.for_batches(engine.steps, ceil_div(len(order), batch_size))
                losses = engine.train(rows, order, batch_size, settings)
                data += losses.data * len(order)
                penalty += losses.penalty * len(order)
                seen += len(order)
                if not math.isfinite(data):
                    break
            if monitor(Losses(data / max(seen, 1), penalty / max(seen, 1))):
                return True
            if not math.isfinite(data):
                return True
    return False


class InMemory:
    """The chosen rows of one matrix. With `rng`, each epoch shuffles the order of the last."""

    def __init__(self, rows: Rows, chosen: Array, rng: np.random.RandomState | None) -> None:
        self._rows, self._order, self._rng = rows, chosen.astype(np.int64), rng

    def epoch(self) -> Iterable[tuple[Rows, Array]]:
        if self._rng is not None:
            shuffle(self._order, self._rng)
        yield self._rows, self._order
