"""Files as pieces on a cluster. The workers read them; nothing passes through the client."""

import operator
import os
from pathlib import Path

from distributed import Client

from .._errors import InputError
from .._files.options import ReadOptions
from .._files.pieces import Piece, read_pieces
from .._files.sources import list_files
from ._cluster import results, submit, workers_of
from ._parts import ClusterParts


def pieces_on(
    client: Client, source: str, options: ReadOptions, keep: tuple[str, ...]
) -> ClusterParts:
    """The same pieces in the same order as on one machine, however many workers there are.

    Quoted or compressed text can only be read from its start. So a file that is large beside the
    others is read by several workers, each of which keeps its share of the pieces.
    """
    source = str(Path(os.path.expanduser(source)).absolute())  # noqa: PTH111 (as in list_files)
    workers = list(workers_of(client))
    (sizes,) = results(client, [submit(client, _file_sizes, source)])
    total = max(sum(sizes.values()), 1)
    readings = []
    for path, size in sizes.items():
        shares = max(1, round(len(workers) * size / total))
        readings.append(
            [
                submit(client, _read, path, source, options, keep, share, shares)
                for share in range(shares)
            ]
        )
    counts = [client.map(len, shares, pure=False) for shares in readings]
    futures = []
    for shares, lengths in zip(readings, counts, strict=True):
        places = [divmod(i, len(shares)) for i in range(sum(results(client, lengths)))]
        holders, positions = [shares[share] for _, share in places], [at for at, _ in places]
        futures += client.map(operator.getitem, holders, positions, pure=False)
    return ClusterParts(client, futures)


def _file_sizes(source: str) -> dict[str, int]:
    try:
        return {path: Path(path).stat().st_size for path in list_files(source)}
    except InputError as error:
        raise InputError(f"{error} The workers read the data, and must all see it there.") from None


def _read(
    path: str, source: str, options: ReadOptions, keep: tuple[str, ...], share: int, shares: int
) -> list[Piece]:
    pieces = enumerate(read_pieces(source, options, keep, [path]))
    return [piece for index, (piece, _) in pieces if index % shares == share]
