"""Free text: kept as it is written, for the encoder to split into terms."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._arrays import Array
from .. import disclosure
from ..cells import Cells, Hints, Objects, text_of
from ..columns import TEXT_MARKERS, Column, Reading


@dataclass(frozen=True)
class TextColumn(Column):
    """Trimmed texts. Their features are derived columns, which need SciPy to fit."""

    kind: ClassVar[str] = "text"
    title: ClassVar[str] = "Text"
    holds_lists: ClassVar[bool] = True
    measure: ClassVar[str] = "length "

    def read(self, cells: Cells, hints: Hints) -> Reading:
        objects, markers = cells.objects(), TEXT_MARKERS.union(self.missing, [""])
        values = objects.values if self.legacy else map(_parsed_if_list, objects.values)
        texts = (None if text in markers else text for text in map(_text, values))
        return Reading(self, Objects(list(texts), objects.codes))

    def measured(self, values: Objects) -> Array:
        return values.per_row(np.array([len(text) if text else np.nan for text in values.values]))

    def averaged(self, values: Objects, groups: Array, rng: "np.random.Generator") -> Any:
        return disclosure.averaged(values, groups, rng, is_text=True)


def _parsed_if_list(value: Any) -> Any:
    """Parse a list of tags, which a file brings as JSON text and a record as a list."""
    if isinstance(value, str) and (value.startswith('["') or value == "[]"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _text(value: Any) -> str:
    """A cell as trimmed text. A list, such as of tags, is its entries one after another."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return " ".join(filter(None, map(text_of, value))).strip()
    text = (text_of(value) or "").strip()
    return text if text.isascii() else text.encode(errors="replace").decode()  # lone surrogates
