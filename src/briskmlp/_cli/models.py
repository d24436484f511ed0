"""A saved model of any of the four kinds, as the verbs that apply one need it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from .._errors import InputError
from .._estimators.persistence.files import load
from .._evaluation.predictor import Predictor
from .._evaluation.provenance import Provenance
from .._messages import suggestion
from .._table.columns import Column, default_names


@dataclass(frozen=True)
class Saved:
    estimator: Any
    predictor: Predictor
    provenance: Provenance
    columns: tuple[Column, ...]  # to read a file with

    def as_X(self, frame: pl.DataFrame) -> Any:
        """A file's rows as the estimator's own methods take them."""
        if not self.predictor.is_tabular:
            return self.predictor.converted(self.predictor.readable(frame))
        blank = pl.repeat(None, frame.height, eager=True)  # an ignored column may be absent
        return pl.DataFrame(
            [frame.get_column(c.name, default=blank).alias(c.name) for c in self.columns]
        )


def open_model(path: str, threads: int | None = None) -> Saved:
    place = Path(path)
    if not place.exists():
        neighbours = [file.name for file in place.parent.glob("*")][:5000]
        raise InputError(
            f"No such model file: {path}. {suggestion(place.name, neighbours)}".strip()
        )
    estimator = load(path).set_params(n_jobs=threads)
    predictor = Predictor(estimator)
    if predictor.is_tabular:
        columns = estimator.columns_
    else:
        names = getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_))
        columns = tuple(Column(str(name), "numeric", "numbers") for name in names)
    return Saved(estimator, predictor, Provenance.of(estimator), columns)
