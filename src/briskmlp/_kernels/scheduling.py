"""Sharing the jobs of a step among threads.

Every thread walks through the same phases. In each it claims jobs that nobody has taken, its own
share first, and then waits until all are done. No thread waits for another to arrive, only for a
job under way, so a thread that the system has put aside holds up little.
"""

from .compiler.frontend import inlined
from .compiler.host import CACHE_LINE_BYTES, VECTOR_BYTES
from .compiler.values import Span, lanes, prefetch
from .machine import atomic_add, atomic_max, atomic_read, pause, yield_core
from .records import Record, Worker

# The workers share an array of counters, one to a cache line: jobs done, a flag that tells every
# worker to leave, and for each job the last phase in which it was claimed.
SLOT = 8
DONE, ABANDONED, FIRST_CLAIM = 0, SLOT, 2 * SLOT
_SPINS_BEFORE_YIELD = 200


def own_blocks(worker: Worker, blocks: int) -> tuple[int, int]:
    return worker.number * blocks // worker.threads, (worker.number + 1) * blocks // worker.threads


@inlined
def own_tasks(worker: Worker, tasks: Record, count: int) -> tuple[int, int]:
    """(start, stop) of a range with this worker's share of the parameters."""
    start = stop = 0
    for index in range(count):
        owner = int(tasks[index].share * worker.threads)
        start += owner < worker.number
        stop += owner <= worker.number
    return start, stop


@inlined
def job_in_turn(own: tuple[int, int], turn: int, jobs: int) -> int:
    """The job to try next: own ones in order, then others' in reverse, so data stays put."""
    start, stop = own
    if turn < stop - start:
        return start + turn
    job = stop - 1 - turn
    return job + jobs if job < 0 else job


@inlined
def claim(worker: Worker, job: int, phase: int) -> bool:
    if worker.threads == 1:
        return True
    slot = worker.counters + (FIRST_CLAIM + job * SLOT)
    return atomic_read(slot) < phase and atomic_max(slot, phase) < phase


@inlined
def prefetch_range(start: Span, count: int, to_write: bool) -> None:
    """Ask at once for numbers that another core holds; a line at a time they arrive slowly."""
    for offset in range(0, count, lanes(start) * (CACHE_LINE_BYTES // VECTOR_BYTES)):
        prefetch(start + offset, to_write)


@inlined
def barrier(worker: Worker, done_here: int, due: int) -> bool:
    """Wait until `due` jobs have been done in all. False if the run was abandoned."""
    if worker.threads == 1:
        return True
    atomic_add(worker.counters + DONE, done_here)
    spins = 0
    while atomic_read(worker.counters + DONE) < due:
        if atomic_read(worker.counters + ABANDONED) != 0:
            return False
        spins += 1
        if spins < _SPINS_BEFORE_YIELD:
            pause()
        else:
            yield_core()
    return True
