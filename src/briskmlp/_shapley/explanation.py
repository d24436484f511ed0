"""`Explanation`: the Shapley values that `explain` returns, in a form that shap takes."""

import sys
from typing import Any

import numpy as np

from .._arrays import Array

_FIELDS = ("values", "base_values", "data", "feature_names", "output_names")


class Explanation:
    """Shapley values, shaped as in shap. `found[0]` is one row, and `found[:, "age"]` one column.

    Once shap is imported this also passes for a `shap.Explanation`, whose methods it then has.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean prediction for the background. A row's values add up from it to the prediction.
    data : ndarray of shape (n_samples, n_features)
        The rows as they were read: floats, or objects if any column holds no numbers. Dates
        are text, and a missing category, date or text is "(missing)".
    feature_names, output_names : list of str
        `output_names` is None for one target, and a class's name for two classes.
    of_classes : bool
        Whether the outputs are probabilities.
    """

    def __init__(
        self,
        values: Any,
        base_values: Any,
        data: Any,
        feature_names: Any,
        output_names: Any = None,
        of_classes: bool = False,
        axes: tuple[str, ...] | None = None,
    ) -> None:
        self.values, self.base_values, self._data = values, base_values, data
        self.feature_names, self.output_names = feature_names, output_names
        self.of_classes = of_classes
        self.axes = ("rows", "columns", "outputs")[: np.ndim(values)] if axes is None else axes

    @property
    def data(self) -> Any:
        # Alone among shap's plots, the violin adds up the data, so it gets numbers for its colours.
        if sys._getframe(1).f_globals.get("__name__") == "shap.plots._violin":
            return np.column_stack([_as_numbers(column) for column in self._data.T])
        return self._data

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return "\n\n".join(f".{name} =\n{getattr(self, name)!r}" for name in _FIELDS[:4])

    def __getitem__(self, key: Any) -> "Explanation":
        """Select by position, slice, list or mask on each axis; columns and outputs by name too."""
        keys = list(key) if isinstance(key, tuple) else [key]
        if any(type(each).__module__.partition(".")[0] == "shap" for each in keys):
            return self._in_shap()[key]
        gap = next((at for at, each in enumerate(keys) if each is Ellipsis), len(keys))
        keys[gap : gap + 1] = []
        if len(keys) > len(self.axes):
            raise IndexError(f"Too many indices for an explanation of the shape {self.shape}.")
        keys[gap:gap] = [slice(None)] * (len(self.axes) - len(keys))
        names = {"columns": self.feature_names, "outputs": self.output_names}
        picks = {
            axis: _positions(each, names.get(axis, ()))
            for axis, each in zip(self.axes, keys, strict=True)
        }

        def picked(array: Any, *axes: str) -> Any:
            for at, axis in reversed(list(enumerate(a for a in axes if a in picks))):
                array = array[(slice(None),) * at + (picks[axis],)]
            return array

        def picked_names(axis: str) -> Any:
            found = picked(np.array(names[axis], object), axis)
            return found.tolist() if isinstance(found, np.ndarray) else found

        return Explanation(
            picked(self.values, "rows", "columns", "outputs"),
            picked(self.base_values, "rows", "outputs"),
            picked(self.data, "rows", "columns"),
            picked_names("columns"),
            picked_names("outputs"),
            self.of_classes,
            tuple(a for a, pick in picks.items() if isinstance(pick, slice) or np.ndim(pick)),
        )

    # shap's plots ask isinstance(), which heeds __class__. Inheriting instead would mean importing
    # shap, for seconds, in every program that has it installed.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return getattr(sys.modules.get("shap"), "Explanation", Explanation)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "shap" not in sys.modules:
            raise AttributeError(f"'Explanation' object has no attribute {name!r}")
        return getattr(self._in_shap(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Explanation, (*(getattr(self, name) for name in _FIELDS), self.of_classes, self.axes)

    def _in_shap(self) -> Any:
        given = _FIELDS if "outputs" in self.axes else _FIELDS[:-1]  # shap trips over a lone name
        return sys.modules["shap"].Explanation(**{name: getattr(self, name) for name in given})


def _as_numbers(column: Array) -> Array:
    """A column's numbers, or the rank of each of its texts."""
    if any(isinstance(value, str) for value in column):
        column = np.unique(column.astype(str), return_inverse=True)[1]
    return column.astype(np.float64)


def _positions(key: Any, names: Any) -> Any:
    if isinstance(key, list):
        return [_positions(each, names) for each in key]
    if isinstance(key, str):
        if key not in names:
            raise KeyError(key)
        return names.index(key)
    return key if isinstance(key, slice | int) else np.asarray(key)
