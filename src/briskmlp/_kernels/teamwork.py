"""Sharing the jobs of a step among threads.

Every thread walks through the same phases. In each it claims jobs that nobody has taken, its own
share first, and then waits until all are done. No thread waits for another to arrive, only for a
job under way, so a thread that the system has put aside holds up little.
"""

from .bridge import lanes, prefetch, prefetch_to_write
from .compiling import inlined
from .host import CACHE_LINE_BYTES, VECTOR_BYTES
from .machine import atomic_add, atomic_max, atomic_read, pause, yield_core
from .values import Span

# The board is an array of integers, one to a cache line: jobs done, a flag that tells every
# thread to leave, and for each job the last phase in which it was claimed.
SLOT = 8
DONE, ABANDONED, FIRST_CLAIM = 0, SLOT, 2 * SLOT
_SPINS_BEFORE_YIELD = 200


@inlined
def job_in_turn(turn: int, jobs: int, thread: int, threads: int) -> int:
    """Own jobs in order, then the others' in reverse, so that data mostly stays with one core."""
    if threads == 1:
        return turn
    start, stop = thread * jobs // threads, (thread + 1) * jobs // threads
    if turn < stop - start:
        return start + turn
    job = stop - 1 - turn
    return job + jobs if job < 0 else job


@inlined
def claim(board: Span, job: int, phase: int, threads: int) -> bool:
    if threads == 1:
        return True
    slot = board + (FIRST_CLAIM + job * SLOT)
    return atomic_read(slot) < phase and atomic_max(slot, phase) < phase


@inlined
def call_over(start: Span, count: int, to_write: bool) -> None:
    """Ask at once for numbers that another core holds; a line at a time they arrive slowly."""
    for offset in range(0, count, lanes(start) * (CACHE_LINE_BYTES // VECTOR_BYTES)):
        if to_write:
            prefetch_to_write(start + offset)
        else:
            prefetch(start + offset)


@inlined
def finish_phase(board: Span, done_here: int, due: int, threads: int) -> bool:
    """Wait until `due` jobs have been done in all. False if the run was abandoned."""
    if threads == 1:
        return True
    atomic_add(board + DONE, done_here)
    spins = 0
    while atomic_read(board + DONE) < due:
        if atomic_read(board + ABANDONED) != 0:
            return False
        spins += 1
        if spins < _SPINS_BEFORE_YIELD:
            pause(spins)
        else:
            yield_core(spins)
    return True
