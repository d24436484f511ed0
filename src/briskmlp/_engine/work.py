"""Estimates of work, which size chunks, slices and thread counts. Shapes alone decide them.

Work is counted in vector multiply-adds, of which a core does about 5 billion a second.
"""

from collections.abc import Iterator

from .._kernels.codes import Mode
from .layout import ParameterLayout, ceil_div
from .rows import Rows
from .workspace import MOST_SHARDS, Workspace, can_shard

CHUNK_ROWS, _FEWEST_CHUNK_ROWS = 256, 64
_CHUNK_BYTES = 2**19  # of a chunk's buffers, so that they stay in the L2 cache
_SLICE_WORK = 3e8  # Python regains control this often, and with it Ctrl-C
_THREAD_WORK = 1.5e5  # a thread's least share of a chunk, or waiting outweighs it
_SHARDED_THREAD_WORK = 3e4
_SURE_GAIN_WORK = 2e6  # in a chunk
_THREAD_START_WORK = 4e6


def row_work(layout: ParameterLayout, rows: Rows) -> float:
    """Vector operations to take one row forward."""
    widths = layout.architecture.widths
    work = (layout.size + 8 * sum(widths[1:])) / layout.lanes + 50
    if rows.is_sparse:  # only the stored entries meet the first layer, and less efficiently
        entries = rows.x.size / len(rows)
        work += (4 * entries - widths[0]) * ceil_div(widths[1], layout.lanes) + 8 * entries
    return max(work, 50)


def rows_in_chunk(layout: ParameterLayout, batch_size: int, trains: bool) -> int:
    # A chunk cannot be interrupted, so the largest networks get short ones.
    most = min(CHUNK_ROWS, max(16, int(2 * _SLICE_WORK * layout.lanes / layout.size)))
    architecture, itemsize = layout.architecture, layout.dtype.itemsize
    row_numbers = (4 if architecture.learned_gains else 2) * sum(architecture.widths)
    # Each chunk also carries the parameters and their gradient through the cache.
    room = max(_CHUNK_BYTES // itemsize, 4 * layout.size)
    while most >= 2 * _FEWEST_CHUNK_ROWS and most * row_numbers > room and not can_shard(layout):
        most //= 2
    if architecture.embedding and not trains:  # it is filled column by column, best within L1
        most = min(most, _FEWEST_CHUNK_ROWS)
    if layout.sparse:
        most = CHUNK_ROWS
    return batch_size if 2 * batch_size <= 3 * most else most


def chunk_cost(
    layout: ParameterLayout,
    mode: Mode,
    rows: Rows,
    count: int,
    batch_size: int,
    workspace: Workspace,
) -> tuple[float, int]:
    """The work in a chunk, and the most threads that it repays."""
    work = min(workspace.chunk_rows, count) * row_work(layout, rows)
    if mode == Mode.TRAIN:
        updates = 20 * layout.size / layout.lanes + 1000
        work = 3 * work + updates * workspace.chunk_rows / batch_size
    if workspace.plan[0]["sharded"]:
        return work, min(int(work / _SHARDED_THREAD_WORK), MOST_SHARDS)
    return work, 1 if mode == Mode.PREDICT else int(work / _THREAD_WORK)


def repays_starting_threads(slice_work: float) -> bool:
    return slice_work > _THREAD_START_WORK


def threads_may_lose(chunk_work: float) -> bool:
    return chunk_work < _SURE_GAIN_WORK


def chunks_in_slice(chunk_work: float) -> int:
    return max(1, int(_SLICE_WORK / chunk_work))


def slices(rows: int, batch_size: int, chunk_rows: int, chunks: int) -> Iterator[tuple[int, int]]:
    """The slices of a pass: each of about `chunks` chunks, and ending where a chunk does."""
    chunks_in_batch = ceil_div(batch_size, chunk_rows)
    start = done = 0
    while start < rows:
        done += chunks
        batches, extra = divmod(done, chunks_in_batch)
        stop = min(rows, batches * batch_size + extra * chunk_rows)
        yield start, stop
        start = stop
