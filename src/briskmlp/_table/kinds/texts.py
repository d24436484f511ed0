"""Free text: kept as it is written, for the encoder to split into terms."""

import contextlib
import json
from typing import Any

import numpy as np

from ..cells import Cells, Objects, text_of
from ..columns import TEXT_MARKERS, Column, Hints
from .reading import Reading


def read(cells: Cells, column: Column, hints: Hints) -> Reading:
    """The values are `Objects` of trimmed texts, with None for missing."""
    objects, markers = cells.objects(), TEXT_MARKERS.union(column.missing, [""])
    values = objects.values if column.legacy else map(_parsed_if_list, objects.values)
    texts = (None if text in markers else text for text in map(_text, values))
    return Reading(column, Objects(list(texts), objects.codes))


def _parsed_if_list(value: Any) -> Any:
    """A file brings a list of tags as JSON text, and a record brings it as a list."""
    if isinstance(value, str) and (value.startswith('["') or value == "[]"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _text(value: Any) -> str:
    """A list, such as of tags, is its entries one after another."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return " ".join(filter(None, map(text_of, value))).strip()
    text = (text_of(value) or "").strip()
    return text if text.isascii() else text.encode(errors="replace").decode()  # lone surrogates
