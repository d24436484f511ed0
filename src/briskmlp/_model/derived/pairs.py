"""Differences and ratios of two numeric columns."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._table.table import Table


@np.errstate(all="ignore")
def combined(left: Array, right: Array, is_ratio: Array, floors: Array) -> Array:
    """Differences and ratios, in float32, so that 0.3 - 0.1 and 0.5 - 0.3 are one value.

    Once its divisor is smaller than its floor, a ratio goes straight to 0, and so has no jump
    there. With a floor of 0, x / 0 is missing.
    """
    ratios = np.where(np.abs(right) < floors, left / floors * (right / floors), left / right)
    values = np.where(is_ratio, ratios, left - right).astype(np.float32)
    values[np.isinf(values)] = np.nan
    return values


@dataclass(frozen=True)
class Pairs:
    names: tuple[str, ...]
    sources: tuple[tuple[str, ...], ...]  # (left, right)
    is_ratio: tuple[bool, ...]
    floors: tuple[float, ...] = ()  # for each pair; none is 0 for all

    def columns(self, table: Table) -> Array:
        names, places, is_ratio, floors = self._layout
        values = np.concatenate([table.columns[name] for name in names], dtype=np.float64)
        operands = values.reshape(len(names), table.height).take(places, axis=0)
        return combined(operands[0], operands[1], is_ratio, floors)

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return (
            len(self.names) == len(self.is_ratio)
            and len(self.floors) in (0, len(self.names))
            and all(len(pair) == 2 for pair in self.sources)
            and all(kinds.get(name) in ("numeric", "datetime") for name in self._operands)
        )

    @functools.cached_property
    def _operands(self) -> list[str]:
        return list(dict.fromkeys(name for pair in self.sources for name in pair))

    @functools.cached_property
    def _layout(self) -> tuple[list[str], Array, Array, Array]:
        """The operands, each side's places among them as (2, pairs), then the fields as columns."""
        place_of = {name: place for place, name in enumerate(self._operands)}
        places = np.array([[place_of[name] for name in pair] for pair in self.sources]).T.copy()
        floors = np.array(self.floors or (0.0,) * len(self.names))
        return self._operands, places, np.array(self.is_ratio)[:, None], floors[:, None]
