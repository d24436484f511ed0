"""What the encoder and the target are fitted on, gathered part by part in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._model.encoder import Encoder
from .._model.encoder_fitting import count_levels, fit_encoder
from .._model.target import ClassTarget, RegressionTarget
from .columns import Column
from .sampling import Sample, detached

_MOST_COUNTED_LEVELS = 2**18  # past this, the rarest so far are forgotten


@dataclass(frozen=True)
class Features:
    """Levels are counted exactly, so that one which a sample would miss still gets its code."""

    values: Sample  # of the columns that are not categorical
    levels: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, typed: pl.DataFrame, rate: float, rng: np.random.Generator) -> "Features":
        levels = {c.name: detached(count_levels(c)) for c in typed if c.dtype == pl.String}
        return cls(Sample.of(typed.drop(list(levels)), rate, rng), levels)

    @classmethod
    def merged(cls, parts: Sequence["Features"]) -> "Features":
        levels = {name: _added([part.levels[name] for part in parts]) for name in parts[0].levels}
        return cls(Sample.merged([part.values for part in parts]), levels)

    def encoder(self, columns: Sequence[Column]) -> Encoder:
        return fit_encoder(self.values.frame, columns, self.levels)


def _added(counts: list[pl.DataFrame]) -> pl.DataFrame:
    total = pl.concat(part.cast({"rows": pl.Int64}) for part in counts).group_by("level").sum()
    return detached(total.sort("rows", "level").tail(_MOST_COUNTED_LEVELS))


@dataclass(frozen=True)
class Targets:
    """A target as fitted to some rows. Those of parts merge into that of the whole, exactly."""

    fitted: ClassTarget | RegressionTarget  # quantities with their range
    totals: Array  # each class's weight; for quantities, the number of rows

    @classmethod
    def of_classes(cls, y: Array, weights: Array | None) -> "Targets":
        classes = ClassTarget.fit(y)
        return cls(classes, np.bincount(classes.encode(y), weights).astype(np.float64))

    @classmethod
    def of_quantities(cls, y: Array) -> "Targets":
        return cls(RegressionTarget.fit(y, clip=True), np.array([len(y)], np.float64))

    @classmethod
    def merged(cls, parts: Sequence["Targets"]) -> "Targets":
        totals = np.concatenate([part.totals for part in parts])
        labels = [part.fitted.labels for part in parts if isinstance(part.fitted, ClassTarget)]
        if labels:
            if len({array.dtype.kind in "biuf" for array in labels}) > 1:  # NumPy would make text
                labels = [array.astype(object) for array in labels]
            return cls.of_classes(np.concatenate(labels), totals)
        quantities = [part.fitted for part in parts if isinstance(part.fitted, RegressionTarget)]
        return cls(_pooled(quantities, totals / totals.sum()), totals.sum(keepdims=True))


def _pooled(parts: list[RegressionTarget], shares: Array) -> RegressionTarget:
    if len({part.n_outputs for part in parts}) > 1:
        raise InputError("The partitions of y have different numbers of columns.")
    means, scales, lows, highs = np.stack(
        [(part.mean, part.scale, part.low, part.high) for part in parts], axis=1
    )
    low, high = lows.min(axis=0), highs.max(axis=0)
    size = np.maximum(np.maximum(-low, high), np.finfo(float).tiny)  # so that squares are finite
    mean = shares @ (means / size)
    scale = np.sqrt(shares @ ((scales / size) ** 2 + (means / size - mean) ** 2))
    mean, scale = np.where(low == high, low, mean * size), np.where(low == high, 0, scale * size)
    return RegressionTarget(*(tuple(values.tolist()) for values in (mean, scale, low, high)))
