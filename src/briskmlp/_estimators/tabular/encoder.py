"""TabularEncoder: the tabular estimators' encoding, as a scikit-learn transformer."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from ..._arrays import Array
from ..._model.encoder import flat_names, flatten
from ..._table.containers import raw_table
from ..._training.summary import encoder_for
from .columns import Markers, ReadsTables, Selection, schema_for, warn_of, warn_of_ignored


class TabularEncoder(TransformerMixin, ReadsTables):
    """The tabular estimators' encoding, as a transformer for any other model.

    Numbers are centred on the median, divided by the interquartile range and softly limited to
    ±3; a missing one becomes 0 and an indicator. Dates give their time, weekday, time of day and
    day of year. Categories are one-hot. A column named in `text` gives the components of its
    TF-IDF, and a column of lists named in `numeric` its entries. Identifiers, constants and other
    free text are left out.

    Parameters
    ----------
    categorical, numeric, text, ignore : list of str or int, default=None
        Columns, by name or position, whose type is not to be inferred.
    max_levels : int, default=64
        The most output columns for one category. Rarer levels share one, named "other".
    na_values, decimal, day_first : default=None
        As for TabularClassifier.

    Attributes
    ----------
    columns_ : tuple
        For each input column its `name`, its `kind` and the `reason` for that.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ReadsTables._column_constraints,
        "max_levels": [Interval(Integral, 2, None, closed="left")],
    }
    max_levels: int

    def __init__(
        self,
        *,
        categorical: Selection = None,
        numeric: Selection = None,
        text: Selection = None,
        ignore: Selection = None,
        max_levels: int = 64,
        na_values: Markers = None,
        decimal: str | None = None,
        day_first: bool | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's type, scale and levels."""
        self._validate_params()
        schema = schema_for(self, raw := raw_table(X))
        warn_of_ignored(schema)
        self._schema, self._encoder = schema, encoder_for(schema, schema.read(raw))
        self._remember(schema)
        return self

    def transform(self, X: Any) -> Array:
        """A float32 array with the columns of `get_feature_names_out`."""
        check_is_fitted(self)
        table = self._read(self._schema, X)
        warn_of([*table.data_warnings, *self._encoder.data_warnings(table)])
        return flatten(self._encoder, table, self.max_levels)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Names such as "age", "age:missing", "joined:weekday" and "city=Oslo"."""
        check_is_fitted(self)
        given = _check_feature_names_in(self, input_features)
        renamed = dict(zip((column.name for column in self.columns_), given, strict=True))
        return np.array(flat_names(self._encoder, self.max_levels, renamed), object)
