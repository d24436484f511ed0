"""Read Parquet, whose columns come with their types."""

from collections.abc import Iterator

import polars as pl

from ..._errors import InputError
from ..options import Job, check_width
from ..sources import OpenFile

_BATCHES_PER_READ = 4  # each read decodes whole row groups, so small reads would repeat that work
_PROBE_ROWS = 1000


def read_parquet(file: OpenFile, job: Job) -> Iterator[pl.DataFrame]:
    """Yield the rows in order, holding a few batches and a row group in memory."""
    job.note("format", "Format: Parquet.")
    with file.on_disk() as path:
        try:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            check_width(len(scan.collect_schema()), file.name)
            total = scan.select(pl.len()).collect().item()
            probe = scan.head(_PROBE_ROWS).collect()
            if total <= _PROBE_ROWS and probe.estimated_size() <= job.batch_bytes:
                file.share_read = 1.0
                yield probe
                return
            row_bytes = max(int(probe.estimated_size()) // max(probe.height, 1), 8 * probe.width, 1)
            rows, done = max(job.batch_bytes // row_bytes, 1), 0
            for start in range(0, total, rows * _BATCHES_PER_READ):
                for frame in (
                    scan.slice(start, rows * _BATCHES_PER_READ).collect().iter_slices(rows)
                ):
                    done += frame.height
                    file.share_read = done / total
                    yield frame
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{file.name} is a damaged or unfinished Parquet file ({reason}). Write it again."
            ) from error
