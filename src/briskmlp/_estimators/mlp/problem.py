"""One call's checked data, and its split into training and validation rows."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from ..._arrays import Array
from ..._engine.rows import Matrix, Rows
from ..._errors import InputError


@dataclass(frozen=True)
class Examples:
    matrix: Matrix
    rows: Rows
    chosen: Array  # the rows that count
    given: tuple[Any, Array]  # X and y in the user's own form, for a scorer
    sample_weight: Array | None  # without class weights, for a scorer

    def subset(self, chosen: Array) -> "Examples":
        return replace(self, chosen=chosen)

    @property
    def y(self) -> Array:
        return self.rows.y[self.chosen]

    @property
    def weights(self) -> Array | None:
        return self.rows.weights[self.chosen] if len(self.rows.weights) else None

    def thinned(self, most: int) -> "Examples":
        """At most this many rows, evenly spread."""
        return self.subset(self.chosen[:: -(-len(self.chosen) // most)])

    def fingerprint(self, earlier: int = 0) -> int:
        """Tells new data from the same data again, from a sample of its rows."""
        sample = self.thinned(64)
        sums = np.asarray(self.matrix[sample.chosen].sum(axis=1))
        parts = [part.tobytes() for part in (sums, sample.y, sample.weights) if part is not None]
        return zlib.crc32(b"".join(parts), (earlier + len(self.chosen)) % 2**32)


def split_off_validation(
    examples: Examples, fraction: float, is_binary: bool, rng: np.random.RandomState
) -> tuple[Examples, Examples]:
    """scikit-learn's split, which is stratified only for two classes."""
    strata = np.where(examples.y[:, 0] > 0, "True", "False") if is_binary else None
    training, validation = examples.chosen, examples.chosen[:0]
    if fraction > 0:
        training, validation = train_test_split(
            examples.chosen, test_size=fraction, stratify=strata, random_state=rng
        )
    if len(validation) < 2:
        raise InputError(
            "The validation set is too small. It needs 2 rows: raise validation_fraction, "
            "give more rows, or pass X_val and y_val."
        )
    return examples.subset(training), examples.subset(validation)
