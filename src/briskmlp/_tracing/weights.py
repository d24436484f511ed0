"""A network's weights and biases, in the textbook's layout and in scikit-learn's."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any, Self

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._network.architecture import Parameters


class Weights(Mapping[str, Array]):
    """One array for each of "W1", "b1", "W2", "b2", …, where a row of W belongs to one unit.

    `coefs` and `intercepts` are the same numbers as scikit-learn holds them: `coefs[0]` is W1ᵀ.
    """

    def __init__(self, coefs: list[Array], intercepts: list[Array]) -> None:
        self.coefs, self.intercepts = coefs, intercepts

    @classmethod
    def from_parameters(cls, parameters: Parameters) -> Self:
        """A float64 copy of a network's parameters."""
        layers = range(len(parameters) // 2)
        return cls(
            [parameters[f"weights.{i}"].astype(np.float64) for i in layers],
            [parameters[f"biases.{i}"].astype(np.float64) for i in layers],
        )

    @classmethod
    def from_lists(cls, coefs: Any, intercepts: Any, names: tuple[str, str]) -> Self:
        """Weights from a user's lists in scikit-learn's layout, which errors call by `names`."""
        counts = [len(given) if isinstance(given, Sized) else 0 for given in (coefs, intercepts)]
        if not 0 < counts[0] == counts[1]:
            raise InputError(
                f"{names[0]} and {names[1]} must be lists with one array for each layer; "
                f"they have {counts[0]} and {counts[1]}."
            )
        return cls(
            [_numbers(array, f"{names[0]}[{i}]", 2, -1) for i, array in enumerate(coefs)],
            [_numbers(array, f"{names[1]}[{i}]", 1) for i, array in enumerate(intercepts)],
        )

    @classmethod
    def from_names(cls, named: Any, source: str) -> Self:
        """Weights from a user's mapping in the textbook's layout."""
        if not isinstance(named, Mapping):
            raise InputError(
                f"{source} must map names to arrays, as in {{'W1': ..., 'b1': ...}}. Lists in "
                "the layout of coefs_ and intercepts_ go in coefs= and intercepts=."
            )
        layers = range(1, max(1, (len(named) + 1) // 2) + 1)
        expected = [f"{letter}{layer}" for layer in layers for letter in "Wb"]
        if set(named) != set(expected):
            raise InputError(f"{source} has the names {list(named)}, where {expected} would fit.")
        return cls(
            [_numbers(named[f"W{i}"], f"W{i} in {source}", 2).T for i in layers],
            [_numbers(named[f"b{i}"], f"b{i} in {source}", 1) for i in layers],
        )

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of inputs, of units in each hidden layer, and of outputs."""
        return (len(self.coefs[0]), *(len(biases) for biases in self.intercepts))

    def check_usable(self) -> None:
        for layer, coefs in enumerate(self.coefs):
            fans = self.widths[layer : layer + 2]
            if coefs.shape != fans:
                raise InputError(
                    f"W{layer + 1} has the shape {coefs.T.shape}, but it joins {fans[0]} values to "
                    f"{fans[1]} biases. It needs the shape {fans[::-1]}, which is {fans} as "
                    f"coefs[{layer}]."
                )
        for name, array in self.items():
            if not np.isfinite(array).all():
                raise InputError(f"{name} holds NaN or infinity; weights must be finite.")

    def __getitem__(self, name: str) -> Array:
        if name not in list(self):
            raise KeyError(f"{name!r} is not one of {list(self)}")
        layer = int(name[1:]) - 1
        return self.coefs[layer].T if name[0] == "W" else self.intercepts[layer]

    def __iter__(self) -> Iterator[str]:
        return (f"{letter}{i + 1}" for i in range(len(self.coefs)) for letter in "Wb")

    def __len__(self) -> int:
        return 2 * len(self.coefs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping) or set(self) != set(other):
            return False
        return all(np.array_equal(self[name], other[name]) for name in self)

    def __repr__(self) -> str:
        return f"Weights({dict(self)})"


def _numbers(given: Any, name: str, dimensions: int, unit_axis: int = 0) -> Array:
    """A float64 copy. A flat list for a matrix is one unit's weights."""
    try:
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None
    if array.size == 0 or array.ndim > 2 or (dimensions == 1 and array.squeeze().ndim > 1):
        kind = "matrix" if dimensions == 2 else "vector"
        raise InputError(f"{name} must be a {kind}, but it has the shape {array.shape}.")
    if dimensions == 1:
        return array.ravel()
    return array if array.ndim == 2 else np.expand_dims(array.ravel(), unit_axis)
