"""Straight lines that are added to the networks' output, and go on past the training range."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._table.table import Table
from .encoder import standardise


@dataclass(frozen=True)
class Trend:
    """Σ slope · (value - centre) / scale, on the scale of the link. A missing value adds 0."""

    columns: tuple[str, ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]
    slopes: tuple[tuple[float, ...], ...]  # (columns, targets)

    def standardised(self, table: Table) -> Array:
        """(rows, columns)."""
        values = np.array([table[name] for name in self.columns], np.float64).T
        return standardise(values, np.array(self.centres), np.array(self.scales))

    def offsets(self, table: Table) -> Array:
        """(rows, targets)."""
        return self.standardised(table) @ np.array(self.slopes)
