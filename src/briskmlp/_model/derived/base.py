"""What every kind of derived column offers."""

from collections.abc import Mapping
from typing import Protocol

from ..._arrays import Array
from ..._table.table import Table


class Derivation(Protocol):
    """Plain data, from which a row's new columns follow without a look at any other row."""

    @property
    def names(self) -> tuple[str, ...]:
        """Of the new columns. No input column has one of them."""

    @property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        """For each new column, the one or two input columns that it is made from."""

    def columns(self, table: Table) -> Array:
        """Floats (names, rows), with NaN for missing."""

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        """Whether it can run on columns of these kinds. Asked of what a model file held."""
