"""Free text as numbers: linear functions of its TF-IDF.

A term is a word, two words in a row, or a run of 3 or 4 characters, and is known by a hash. All
texts of a block are split at once, as one array of code points.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..._table.features import Derivation
from ..._table.table import Table, mixed

LONGEST_TEXT = 20_000  # characters; the rest is not read
_BLOCK_CHARACTERS = 1 << 16

_SPACE, _LETTER, _SIGN = range(3)
# A sign is a word by itself. The ranges are fixed here, so no Unicode release moves a word's edge.
_RANGES = [
    (0x21, 0x2F, _SIGN), (0x3A, 0x40, _SIGN), (0x5B, 0x60, _SIGN), (0x7B, 0xBF, _SIGN),
    (0x60C, 0x61F, _SIGN), (0x964, 0x965, _SIGN),  # Arabic and Indic punctuation
    (0xE00, 0x109F, _SIGN), (0x1780, 0x17FF, _SIGN),  # Thai to Burmese, and Khmer: no spaces
    (0x2010, 0x2BFF, _SIGN),  # punctuation and symbols
    (0x2E00, 0x9FFF, _SIGN), (0xF900, 0xFAFF, _SIGN),  # Chinese and Japanese
    (0x1F000, 0x1FFFF, _SIGN),  # emoji, and all beyond
    (0, 0x20, _SPACE), (0x200B, 0x200B, _SPACE), (0xFE0F, 0xFE0F, _SPACE), (0xFEFF, 0xFEFF, _SPACE),
]  # fmt: skip
_CLASSES = np.full(0x20000, _LETTER, np.uint8)
for _first, _last, _class in _RANGES:
    _CLASSES[_first : _last + 1] = _class
_HALF = np.uint64(32)


class Counts(NamedTuple):
    """Each term of each text, ordered by text and then by term."""

    height: int
    rows: Array
    terms: Array  # uint32: even for words and their pairs, and odd for runs of characters
    repeats: Array


def count_terms(texts: Sequence[str | None], characters: bool) -> Counts:
    """Count each text's words and pairs of words and, with `characters`, its runs of those."""
    padded = [f" {' '.join(_folded(text).split())} " for text in texts]
    points = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4")
    owners = np.repeat(np.arange(len(texts), dtype=np.uint64), list(map(len, padded)))
    classes, codes = _CLASSES.take(points, mode="clip"), points.astype(np.uint64)

    inside = np.flatnonzero(classes)
    begins = (classes[inside] == _SIGN) | (classes[inside - 1] != _LETTER)
    starts = np.flatnonzero(begins)
    places = np.arange(len(inside)) - starts[np.cumsum(begins) - 1]  # within the word
    words = np.add.reduceat(mixed(mixed(codes[inside] | places.astype(np.uint64) << _HALF)), starts)
    keys = _run_keys(words, owners[inside[starts]], (1, 2), 0)
    if characters:
        keys += _run_keys(codes, owners, (3, 4), 1)
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    rows = (distinct >> _HALF).astype(np.intp)
    return Counts(len(texts), rows, distinct.astype(np.uint32), counts)


def _folded(text: str | None) -> str:
    text = (text or "")[:LONGEST_TEXT]
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def _run_keys(units: Array, owners: Array, lengths: tuple[int, ...], parity: int) -> list[Array]:
    """text · 2³² + hash, for the runs of so many units that lie within one text."""
    keys, hashes = [], mixed(units)
    for length in range(1, lengths[-1] + 1):
        if length > 1:
            hashes = mixed(hashes[:-1] + units[length - 1 :])
        if length in lengths:
            own = owners[: len(hashes)]
            found = own << _HALF | (hashes >> np.uint64(33) << np.uint64(1)) | np.uint64(parity)
            keys.append(found[own == owners[length - 1 :]])
    return keys


def lengths_of(texts: Sequence[str | None]) -> Array:
    return np.array([min(len(text or ""), LONGEST_TEXT) for text in texts], np.int64)


def in_blocks(texts: Sequence[str | None]) -> Iterator[Sequence[str | None]]:
    """Split texts into blocks that are small enough for their arrays to stay in the cache."""
    start = size = 0
    for end, length in enumerate(lengths_of(texts).tolist(), 1):
        size += 16 + length
        if size >= _BLOCK_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0


class Vocabulary(NamedTuple):
    characters: bool
    terms: Array  # uint32, ascending
    idf: Array  # float32 (terms,), above 0

    def tf_idf(self, found: Counts) -> tuple[Array, Array, Array]:
        """Sparse rows of (1 + log count) · idf, each of length 1: (values, terms, row starts)."""
        height, rows, terms, counts = found
        at = self.terms.searchsorted(terms)
        known = np.flatnonzero(at < len(self.terms))
        known = known[self.terms[at[known]] == terms[known]]
        rows, at = rows[known], at[known]
        values = (1 + np.log(counts[known])) * self.idf[at]
        values /= np.sqrt(np.bincount(rows, values * values))[rows]
        return values.astype(np.float32), at, rows.searchsorted(np.arange(height + 1))


@dataclass(frozen=True, eq=False)
class TextProjection(Derivation):
    """TF-IDF · loadings: a text's components, or its scores. Then its length, if so named."""

    kind = "text"
    column: str
    names: tuple[str, ...]
    characters: bool
    terms: Array
    idf: Array
    loadings: Array  # float16 (terms, outputs)

    @property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        return ((self.column,),) * len(self.names)

    def columns(self, table: Table) -> Array:
        texts, width = table[self.column], self.loadings.shape[1]
        out = np.empty((len(texts.values), len(self.names)), np.float32)
        rows, vocabulary = iter(out[:, :width]), Vocabulary(self.characters, self.terms, self.idf)
        for block in in_blocks(texts.values):
            values, terms, starts = vocabulary.tf_idf(count_terms(block, self.characters))
            for a, b in itertools.pairwise(starts.tolist()):
                # One text at a time and without BLAS, so that it has the same bits in any batch.
                np.einsum("t,to->o", values[a:b], self._loadings[terms[a:b]], out=next(rows))
        if len(self.names) > width:
            out[:, width] = np.log1p(lengths_of(texts.values))
        return texts.per_row(out).T

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return (
            kinds.get(self.column) == "text"
            and (self.terms.dtype, self.terms.ndim, self.loadings.ndim) == (np.uint32, 1, 2)
            and (self.idf.dtype, self.loadings.dtype) == (np.float32, np.float16)
            and self.terms.shape == self.idf.shape == self.loadings.shape[:1]
            and len(self.names) - self.loadings.shape[1] in (0, 1)
            and bool((self.terms[1:] > self.terms[:-1]).all() and (self.idf > 0).all())
        )

    @functools.cached_property
    def _loadings(self) -> Array:
        return self.loadings.astype(np.float32)
