"""The entries of a column of equally long lists, each as a column."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._table.table import Table


@dataclass(frozen=True)
class Entries:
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
