"""Dask frames and arrays as parts on a cluster, with the rows of X and y side by side."""

import itertools
from collections.abc import Sequence
from typing import Any

import dask
import dask.array
import numpy as np
from distributed import Client, Future

from .._errors import InputError
from ._cluster import results, submit
from ._parts import ClusterParts


def row_blocks(collection: Any) -> list[Any]:
    """One delayed value for each stretch of whole rows."""
    if isinstance(collection, dask.array.Array):
        if collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed().ravel())
    return list(collection.to_delayed())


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
    for name, value in others.items():
        if value is None:
            fields.append([None] * len(wanted))
            continue
        rows = sum(lengths[name]) if name in futures else len(np.atleast_1d(value))
        if rows != sum(wanted):
            raise InputError(
                f"X and {name} have inconsistent numbers of samples: {sum(wanted):,} and {rows:,}."
            )
        if name not in futures:
            pieces = np.split(np.asarray(value), np.cumsum(wanted)[:-1])
            fields.append([submit(client, np.asarray, piece) for piece in pieces])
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
    filled = [np.asarray(block) for block in blocks if len(block)]
    return np.concatenate(filled or [np.zeros(0)])[skipped : skipped + count]


def _together(*fields: Any) -> Sequence[Any]:
    return fields
