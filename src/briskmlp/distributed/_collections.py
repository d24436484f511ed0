"""Dask frames and arrays as parts on a cluster, with the rows of X and y side by side."""

import itertools
import re
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import dask
import dask.array
import numpy as np
from dask.task_spec import Task
from dask.utils import key_split
from distributed import Client, Future

from .._errors import InputError
from ._cluster import results, submit
from ._parts import ClusterParts, Constant

# Dask's names for the tasks whose rows may come out in another order each time they are planned.
_REORDERING = re.compile(r"shuffle|p2p|hash-?join|broadcast-?join", re.IGNORECASE)
_WAY_OUT = (
    "Keep them as columns of one Dask frame, and select them from it last, as in "
    "fit(rows.drop(columns='y'), rows['y']). To persist, persist that frame."
)

# A pandas index in brief: rows, the sum of its hashes, and that sum weighted by position.
Labels = tuple[int, int, int] | None


def row_blocks(collection: Any) -> list[Any]:
    """One delayed value for each stretch of whole rows."""
    if isinstance(collection, dask.array.Array):
        if collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed().ravel())
    # Optimised, each selection of columns from one frame would get a shuffle of its own.
    return list(collection.to_delayed(optimize_graph=False))


def require_settled_order(blocks: list[Any]) -> None:
    """Refuse rows whose lazy predictions could be in another order than the rows themselves."""
    if _shuffles(blocks, persisted=False):
        raise InputError(
            "X comes from a shuffle, sort or merge, so Dask may order its rows differently each "
            "time, and predictions could not be matched to them. Use X = X.persist() first."
        )


def in_memory(
    client: Client | None, values: dict[str, Any], function: Callable[[Any], Any] | None = None
) -> list[Any]:
    """The values on the client, with the rows of each in the order of those of the first.

    Each delayed block of the first goes through `function`, which may give None for no rows.
    """
    first, *others = values
    blocks = {name: row_blocks(v) for name, v in values.items() if dask.is_dask_collection(v)}
    wanted = blocks | {first: list(map(function, blocks[first]))} if function else blocks
    indexes = {name: list(map(dask.delayed(_labels), each)) for name, each in blocks.items()}
    pieces, indexes = dask.compute(wanted, indexes, scheduler=client, optimize_graph=False)
    labels = {
        name: _joined_labels(indexes[name]) if name in blocks else _labels(value)
        for name, value in values.items()
    }
    for name in others:
        if blocks and values[name] is not None:
            ours, theirs = (_shuffles(blocks.get(key, [])) for key in (first, name))
            _require_same_order(first, name, ours, theirs, labels[first], labels[name])
    return [_joined(pieces[name]) if name in blocks else value for name, value in values.items()]


def _joined(pieces: list[Any]) -> Any:
    if not (pieces := [piece for piece in pieces if piece is not None]):
        raise InputError("X has no rows.")
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    from dask.dataframe.dispatch import concat

    return concat(pieces)


def _shuffles(blocks: list[Any], persisted: bool = True) -> set[Any]:
    """The names of the reordering steps still to run, and of those behind `persisted` rows."""

    def ancestors(held: list[Any], dask_scheduler: Any) -> set[Any]:  # nested: it is sent whole
        found, waiting = set(held), list(held)
        while waiting:
            task = dask_scheduler.tasks.get(waiting.pop())
            waiting += (new := {each.key for each in getattr(task, "dependencies", ())} - found)
            found |= new
        return {key[0] if isinstance(key, tuple) else key for key in found}

    graphs = {id(block.dask): block.dask for block in blocks}.values()
    nodes = [pair for graph in graphs for pair in graph.items()]
    keys = (key for key, node in nodes if isinstance(node, Task | tuple))
    names = {key[0] if isinstance(key, tuple) else key for key in keys}
    if persisted and (held := [node for _, node in nodes if isinstance(node, Future)]):
        names |= held[0].client.run_on_scheduler(ancestors, [future.key for future in held])
    return {name for name in names if _REORDERING.search(key_split(name))}


def _labels(block: Any) -> Labels:
    if not hasattr(block, "iloc"):
        return None
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(block.index).to_numpy()
    by_position = hashes * np.arange(len(hashes), dtype=np.uint64)
    return len(hashes), int(hashes.sum()), int(by_position.sum())


def _labels_of_all(client: Client, blocks: list[Future]) -> Labels:
    return _joined_labels(results(client, client.map(_labels, blocks, pure=False)))


def _joined_labels(parts: list[Labels]) -> Labels:
    rows = total = by_position = 0
    for labels in parts:
        if labels is None:
            return None
        by_position += labels[2] + rows * labels[1]
        rows, total = rows + labels[0], total + labels[1]
    return rows, total % 2**64, by_position % 2**64


def _require_same_order(
    first: str, name: str, shuffles: set[Any], other_shuffles: set[Any], labels: Any, other: Any
) -> None:
    indexed = labels is not None and other is not None
    if indexed and labels[:2] == other[:2] and labels[2] != other[2]:
        raise InputError(f"{first} and {name} have the same index in different orders. {_WAY_OUT}")
    if shuffles != other_shuffles:
        raise InputError(
            f"{first} and {name} do not come from the same shuffle, sort or merge, so their rows "
            f"may be in different orders. {_WAY_OUT}"
        )


def aligned_parts(client: Client, X: Any, others: dict[str, Any]) -> ClusterParts:
    """Parts that are (X, *others). Rows are matched by position, however each was partitioned."""
    if isinstance(X, dask.array.Array) and X.ndim != 2:
        raise InputError(f"X must be a 2D table of rows and columns, but is a {X.ndim}D array.")
    given = {"X": X} | {name: value for name, value in others.items() if value is not None}
    blocks = {name: row_blocks(v) for name, v in given.items() if dask.is_dask_collection(v)}
    # Computed together, so that what they have in common is done once.
    computed = iter(client.compute(list(itertools.chain(*blocks.values())), optimize_graph=False))
    futures = {name: [next(computed) for _ in delayed] for name, delayed in blocks.items()}
    lengths = {name: results(client, client.map(len, f, pure=False)) for name, f in futures.items()}
    wanted, fields = lengths["X"], [futures["X"]]
    shuffles, labels = _shuffles(blocks["X"]), _labels_of_all(client, futures["X"])
    for name, value in others.items():
        if value is None or isinstance(value, str | Integral):  # a column's name, or its position
            fields.append([Constant(value)] * len(wanted))
            continue
        rows = sum(lengths[name]) if name in futures else len(np.atleast_1d(value))
        if rows != sum(wanted):
            raise InputError(
                f"X and {name} have inconsistent numbers of samples: {sum(wanted):,} and {rows:,}."
            )
        own = _labels_of_all(client, futures[name]) if name in futures else _labels(value)
        _require_same_order("X", name, shuffles, _shuffles(blocks.get(name, [])), labels, own)
        if name not in futures:
            ends = itertools.pairwise(np.cumsum([0, *wanted]))
            pieces = (_rows_of(begin, end - begin, value) for begin, end in ends)
            fields.append([submit(client, _rows_of, 0, len(piece), piece) for piece in pieces])
        elif lengths[name] == wanted:
            fields.append(futures[name])
        else:
            fields.append(_recut(client, futures[name], lengths[name], wanted))
    return ClusterParts(client, client.map(_together, *fields, pure=False))


def _recut(client: Client, blocks: list[Future], have: list[int], want: list[int]) -> list[Future]:
    starts, recut = np.cumsum([0, *have]), []
    for begin, end in itertools.pairwise(np.cumsum([0, *want])):
        first = min(int(np.searchsorted(starts, begin, "right")) - 1, len(blocks) - 1)
        last = max(int(np.searchsorted(starts, end)), first + 1)
        skipped, count = int(begin - starts[first]), int(end - begin)
        recut.append(submit(client, _rows_of, skipped, count, *blocks[first:last]))
    return recut


def _rows_of(skipped: int, count: int, *blocks: Any) -> Any:
    """Some rows of blocks laid end to end. A frame stays one, as its columns name the targets."""
    filled = [b if hasattr(b, "iloc") else np.asarray(b) for b in blocks if len(b)] or [np.zeros(0)]
    rows = filled[0] if len(filled) == 1 else _joined(filled)
    return getattr(rows, "iloc", rows)[skipped : skipped + count]


def _together(*fields: Any) -> Sequence[Any]:
    return [field.value if isinstance(field, Constant) else field for field in fields]
