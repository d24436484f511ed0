"""Derived columns: numbers that a model computes from its input columns, before all are encoded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from .._arrays import Array
from .._table.table import Table


class Derivation:
    """Plain data, from which a row's new columns follow without a look at any other row."""

    tagged_by: ClassVar[str] = "kind"
    kind: ClassVar[str]

    if TYPE_CHECKING:  # each is a field or a property

        @property
        def names(self) -> tuple[str, ...]:
            """The new columns' names, which no input column has."""

        @property
        def sources(self) -> tuple[tuple[str, ...], ...]:
            """For each new column, the one or two input columns that it is made from."""

    def columns(self, table: Table) -> Array:
        """The new columns as floats (names, rows), with NaN for missing."""
        raise NotImplementedError

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        """Whether it can run on columns of these kinds. Asked of what a model file held."""
        raise NotImplementedError


@dataclass(frozen=True)
class Entries(Derivation):
    """The entries of a column of equally long lists, each as a column."""

    kind = "entries"
    column: str
    names: tuple[str, ...]  # one for each entry, and a last for the share of them that is missing

    @property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        return ((self.column,),) * len(self.names)

    def columns(self, table: Table) -> Array:
        entries = table[self.column].T
        return np.vstack([entries, np.isnan(entries).mean(axis=0)], dtype=np.float32)

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return kinds.get(self.column) == "list"
