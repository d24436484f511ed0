"""Parts that wait on this machine's disk, and training from there one window at a time."""

import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np

from .._arrays import Array
from .._engine.layout import ceil_div
from .._engine.threads import sharing_cores, thread_count
from .._errors import InputError
from .learner import Learner
from .recipe import Recipe
from .rounds import Round
from .shards import Shard
from .source import T

WINDOW_BYTES = 32_000_000
_BLOCKS_IN_WINDOW = 512
_MERGED_AT_ONCE = 8
_MOST_PARTS_AT_ONCE = 3


class _Scratch:
    """Bytes in a file that has no name, so that not even a kill leaves it behind."""

    def __init__(self, stack: ExitStack) -> None:
        self._file: IO[bytes] = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._places: list[tuple[int, int, int]] = []  # each part's position, start and end
        self.size = 0

    def append(self, position: int, content: Any) -> None:
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Streaming keeps a copy of the rows in {tempfile.gettempdir()}, and cannot write "
                f"it: {error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        self._places.append((position, self.size, self.size + len(content)))
        self.size += len(content)

    def read_into(self, buffer: Array, start: int) -> None:
        self._file.seek(start)
        self._file.readinto(buffer)  # type: ignore[attr-defined]

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        for position, start, end in self._places:
            buffer = np.empty(end - start, np.uint8)
            self.read_into(buffer, start)
            yield position, buffer


@contextmanager
def on_disk(parts: Iterable[Any], n_jobs: int | None) -> Iterator["DiskParts"]:
    """Go through `parts` once, so that a pipe will do, and keep them for further passes."""
    with ExitStack() as stack:
        scratch, threads = _Scratch(stack), thread_count(n_jobs)
        for position, content in enumerate(_in_order(pickle.dumps, parts, threads)):
            scratch.append(position, content)
        yield DiskParts(scratch, (lambda _, raw: pickle.loads(raw.data),), stack, threads)


def _in_order(function: Callable[[Any], T], inputs: Iterable[Any], threads: int) -> Iterator[T]:
    """As `map`, on a few threads. Unlike an executor's, it takes inputs only as it gets to them."""
    threads = min(threads, _MOST_PARTS_AT_ONCE)
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads, "briskmlp") as pool:
        for value in inputs:
            running.append(pool.submit(function, value))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@dataclass(frozen=True)
class DiskParts:
    """Only a few parts are in memory at a time. Each pass works out the steps of `map` anew."""

    scratch: _Scratch
    steps: tuple[Callable[[int, Any], Any], ...]
    stack: ExitStack
    threads: int

    def map(self, function: Callable[[int, Any], Any]) -> "DiskParts":
        return replace(self, steps=(*self.steps, function))

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        results: list[T] = []
        for _, result in self.map(function)._each():
            results.append(result)
            if len(results) == _MERGED_AT_ONCE:
                results = [merge(results)]
        return merge(results) if results else None

    def deal(self, seed: int, rows: int, recipes: Sequence[Recipe]) -> "DiskWorkers":
        scratch = _Scratch(self.stack)
        for position, records in self._each():
            scratch.append(position, records.view(np.uint8))
            dtype = records.dtype
        pool = self.stack.enter_context(ThreadPoolExecutor(self.threads, "briskmlp"))
        return DiskWorkers(scratch, dtype, seed, pool, self.threads)

    def _each(self) -> Iterator[tuple[int, Any]]:
        worked = _in_order(self._through_steps, self.scratch, self.threads)
        return (pair for pair in worked if pair[1] is not None)

    def _through_steps(self, pair: tuple[int, Any]) -> tuple[int, Any]:
        position, part = pair
        for step in self.steps:
            part = None if part is None else step(position, part)
        return position, part


class DiskWorkers:
    """All members train on one window of the records while the next is read.

    Of W windows, one takes every Wth block of the file. So it has its share of every stretch of
    the source, however that was sorted, and no pass is needed to shuffle the whole.
    """

    def __init__(
        self,
        scratch: _Scratch,
        dtype: np.dtype[Any],
        seed: int,
        pool: ThreadPoolExecutor,
        threads: int,
    ) -> None:
        self._scratch, self._dtype, self._seed, self._pool = scratch, dtype, seed, pool
        self.threads, self.effort = threads, 1.0
        self._rows = scratch.size // dtype.itemsize
        self._windows = min(ceil_div(scratch.size, WINDOW_BYTES), self._rows)
        self._block_rows = ceil_div(self._rows, self._windows * _BLOCKS_IN_WINDOW)
        self._loaded: tuple[int, Shard] | None = None

    def round_steps(self, recipe: Recipe) -> int:
        if self._windows == 1:
            return recipe.steps
        return max(1, self._rows // self._windows // recipe.batch_size)

    def advance(self, learners: Sequence[Learner], rounds: Sequence[Round]) -> None:
        for round_ in rounds:
            window, visit = self._window_for(round_.index), round_.index // self._windows
            work = partial(_train, self._shard(window), window, round_, visit)
            try:
                losses = self._pool.map(work, learners)
                self._shard(self._window_for(round_.index + 1))
                for learner, loss in zip(learners, losses, strict=True):
                    learner.losses.append(loss)
            except BaseException:
                assert learners[0].engine.cancelled  # one event, which they all share
                learners[0].engine.cancelled.set()
                self._pool.shutdown()
                raise

    def _window_for(self, round_: int) -> int:
        turn, place = divmod(round_, self._windows)
        return int(np.random.default_rng([self._seed, turn]).permutation(self._windows)[place])

    def _shard(self, window: int) -> Shard:
        if self._loaded is None or self._loaded[0] != window:
            self._loaded = None
            rng = np.random.default_rng([self._seed, window, 1])
            self._loaded = window, Shard.of(self._records(window), rng)
        return self._loaded[1]

    def _records(self, window: int) -> Array:
        block, size = self._block_rows, self._dtype.itemsize
        starts = range(window * block, self._rows, self._windows * block)
        buffer = np.empty(size * sum(min(block, self._rows - start) for start in starts), np.uint8)
        for index, start in enumerate(starts):
            self._scratch.read_into(buffer[index * block * size :][: block * size], start * size)
        return buffer.view(self._dtype)


def _train(shard: Shard, window: int, round_: Round, visit: int, learner: Learner) -> float:
    with sharing_cores():
        return shard.train(learner.engine, learner.recipe, round_, visit, (*learner.seed, window))
