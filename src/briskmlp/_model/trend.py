"""Straight lines that are added to the networks' output, and go on past the training range."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array
from .._errors import require
from .._table.features import standardise
from .._table.table import Table
from .part import ModelPart
from .target import RegressionTarget

if TYPE_CHECKING:
    from .model import Model


@dataclass(frozen=True)
class Trend(ModelPart):
    """Σ slope · (value - centre) / scale, on the scale of the link. A missing value adds 0."""

    columns: tuple[str, ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]
    slopes: tuple[tuple[float, ...], ...]  # (columns, targets)

    def standardised(self, table: Table) -> Array:
        """The standardised values of the trend's columns, as (rows, columns)."""
        values = np.array([table[name] for name in self.columns], np.float64).T
        return standardise(values, np.array(self.centres), np.array(self.scales))

    def offsets(self, table: Table) -> Array:
        """What the trend adds to the link, as (rows, targets)."""
        return self.standardised(table) @ np.array(self.slopes)

    def transform(self, g: Array, table: Table, model: "Model") -> Array:
        return model.target.loss.shifted(g, self.offsets(table))

    def derived_names(self) -> list[tuple[str, str]]:
        return [(name, f"trend in {name}") for name in self.columns]

    def validate_in(self, model: "Model") -> None:
        numeric = {number.column for number in model.ensemble.encoder.underived.numbers}
        require(
            isinstance(model.target, RegressionTarget)
            and set(self.columns) <= numeric
            and len(self.columns) == len(self.centres) == len(self.scales) == len(self.slopes)
            and set(map(len, self.slopes)) == {model.target.n_outputs}
            and np.isfinite([*self.centres, *self.scales, *np.ravel(self.slopes)]).all()
            and min(self.scales) > 0,
            "its trend does not suit its columns and targets",
        )
