"""Differences and ratios of two numeric columns."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._table.table import Table


@np.errstate(all="ignore")
def combined(left: Array, right: Array, is_ratio: Array | bool) -> Array:
    """Rounded to float32, so that 0.3 - 0.1 and 0.5 - 0.3 are one value. x / 0 is missing."""
    values = np.where(is_ratio, left / right, left - right).astype(np.float32)
    values[np.isinf(values)] = np.nan
    return values


@dataclass(frozen=True)
class Pairs:
    names: tuple[str, ...]
    sources: tuple[tuple[str, ...], ...]  # (left, right)
    is_ratio: tuple[bool, ...]

    def columns(self, table: Table) -> Array:
        names, places, is_ratio = self._layout
        values = np.concatenate([table.columns[name] for name in names], dtype=np.float64)
        operands = values.reshape(len(names), table.height).take(places, axis=0)
        return combined(operands[0], operands[1], is_ratio)

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return (
            len(self.names) == len(self.is_ratio)
            and all(len(pair) == 2 for pair in self.sources)
            and all(kinds.get(name) in ("numeric", "datetime") for name in self._operands)
        )

    @functools.cached_property
    def _operands(self) -> list[str]:
        return list(dict.fromkeys(name for pair in self.sources for name in pair))

    @functools.cached_property
    def _layout(self) -> tuple[list[str], Array, Array]:
        """The operands, each side's places among them as (2, pairs), and `is_ratio` as a column."""
        place_of = {name: place for place, name in enumerate(self._operands)}
        places = np.array([[place_of[name] for name in pair] for pair in self.sources]).T.copy()
        return self._operands, places, np.array(self.is_ratio)[:, None]
