"""Back-propagation against finite differences of the loss."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .._errors import InputError
from .batch import Batch, prepare
from .weights import Weights

_STEP = 1e-5  # near the cube root of float64's precision, which suits a central difference
_ROUNDING = 100 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Comparison:
    """One array of parameters, and the entry of it that fared worst."""

    name: str  # "W1", "b1", …
    layer: int  # from 1
    size: int
    checked: int
    wrong: int
    skipped: int  # entries at a kink, where the loss has no derivative
    index: tuple[int, ...]  # in the textbook's layout, from 0
    gradient: float
    finite_difference: float
    error: float  # relative
    ratio: float | None  # gradient over finite difference, if wrong by one factor throughout

    def __str__(self) -> str:
        text = f"layer {self.layer} {'weights' if self.name[0] == 'W' else 'biases '} {self.name}  "
        count = f"{self.checked:,} {'entry' if self.checked == 1 else 'entries'}"
        if self.wrong:
            text += (
                f"WRONG in {self.wrong:,} of {count}; {self.name}{list(self.index)} has "
                f"{self.gradient:.6g}, but finite differences give {self.finite_difference:.6g}"
            )
        else:
            text += f"agrees in {count}, to a relative error of {self.error:.0e}"
        if self.ratio is not None:
            text += f"; every entry is {self.ratio:.4g} times what it should be"
        if self.skipped:
            text += f"; {self.skipped:,} skipped at a kink"
        if self.checked + self.skipped < self.size:
            text += f" (a sample of {self.size:,})"
        return text


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """The result of `check_gradients`, which is true if every checked entry agrees."""

    comparisons: list[Comparison]

    @property
    def failures(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.wrong]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def max_error(self) -> float:
        return max(comparison.error for comparison in self.comparisons)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        names = ", ".join(failure.name for failure in self.failures)
        verdict = f"disagree with finite differences in {names}" if names else "agree"
        head = f"The gradients {verdict}{'' if names else ' with finite differences'}."
        return "\n  ".join([head, *map(str, self.comparisons)])


def check_gradients(
    model: Any,
    X: Any,
    y: Any,
    gradient: Callable[[Weights, Array, Array], Any] | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    weights: Mapping[str, ArrayLike] | None = None,
    coefs: Sequence[ArrayLike] | None = None,
    intercepts: Sequence[ArrayLike] | None = None,
    classes: ArrayLike | None = None,
    reduction: str = "mean",
    tolerance: float = 1e-5,
    max_entries: int | None = 200,
) -> GradientCheck:
    """Compare back-propagation with central differences of the loss, in float64.

    The loss is the one that `trace` shows, without dropout or penalty. The model is not changed.

    Parameters
    ----------
    model, X, y, sample_weight, weights, coefs, intercepts, classes
        As for `trace`.
    gradient : callable, default=None
        `gradient(weights, x, y)`, to be checked in place of briskmlp's back-propagation.
        `weights` has "W1", "b1", … and also `.coefs` and `.intercepts`; x is (rows, inputs) and
        y is (rows, outputs). It returns a dict with the same names, or two lists in the layout
        of `coefs_` and `intercepts_`.
    reduction : "mean" or "sum", default="mean"
        How the examples' losses are combined.
    tolerance : float, default=1e-5
        The relative error allowed, beyond the rounding error of the differences.
    max_entries : int or None, default=200
        The most entries checked in one array. Those that differ most from briskmlp's gradient
        come first, and the rest are drawn at random. None checks all.

    Returns
    -------
    check : GradientCheck
        True if all agree. Printed, it names each layer and parameter that does not.
    """
    if reduction not in ("mean", "sum"):
        raise InputError(f"reduction must be 'mean' or 'sum', not {reduction!r}.")
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
        raise InputError(f"tolerance must be a number between 0 and 1, not {tolerance!r}.")
    if max_entries is not None and not (isinstance(max_entries, Integral) and max_entries > 0):
        raise InputError(f"max_entries must be a positive whole number or None: {max_entries!r}.")
    start = {"weights": weights, "coefs": coefs, "intercepts": intercepts}
    batch = prepare(model, X, y, sample_weight, classes, **start)
    _, of_mean = batch.value_and_gradients(penalised=False)
    probe = _Probe(batch, batch.row_weights.sum() if reduction == "sum" else 1.0)
    ours = Weights.from_parameters({name: probe.factor * array for name, array in of_mean.items()})
    claimed = ours if gradient is None else _ask(gradient, probe.weights, batch)
    comparisons = []
    for name in ours:
        entries = _choose_entries(claimed[name], ours[name], max_entries)
        comparisons.append(_compare(probe, name, claimed[name], entries, tolerance))
    return GradientCheck(comparisons)


class _Probe:
    """The loss as a function of one parameter at a time."""

    def __init__(self, batch: Batch, factor: float) -> None:
        self._batch, self.factor = batch, factor
        self.weights = Weights(batch.network.weights, batch.network.biases)  # views, not copies
        passed, losses, delta = batch.forward()
        self._largest_inputs = [np.abs(h).max(axis=0) for h in passed.h]
        magnitude = 1 + losses + np.abs(delta * passed.z).sum(axis=1)
        self._rounding = _ROUNDING * factor * np.average(magnitude, weights=batch.row_weights)

    def step(self, name: str, index: tuple[int, ...]) -> float:
        """How far to move a parameter: less for a large input's weight, so no unit moves far."""
        largest = self._largest_inputs[int(name[1:]) - 1][index[1]] if name[0] == "W" else 1.0
        return _STEP / max(1.0, largest)

    def noise(self, step: float) -> float:
        return float(self._rounding / step)

    def difference(self, name: str, index: tuple[int, ...], step: float) -> tuple[float, bool]:
        """(J(θ + step) - J(θ - step)) / 2 step, and whether a kink lies between the two."""
        array = self.weights[name]
        value = array[index]
        array[index] = high = value + step
        above, sides_above = self._loss_and_sides()
        array[index] = low = value - step
        below, sides_below = self._loss_and_sides()
        array[index] = value
        return (above - below) / (high - low), not all(
            map(np.array_equal, sides_above, sides_below)
        )

    def _loss_and_sides(self) -> tuple[float, list[Array]]:
        batch = self._batch
        passed, losses, _ = batch.forward()
        kinked = list(passed.a) if batch.network.architecture.activation.endswith("relu") else []
        if batch.formula.has_kink:
            kinked.append(passed.g - batch.y)
        loss = self.factor * np.average(losses, weights=batch.row_weights)
        return float(loss), [values > 0 for values in kinked]


def _ask(gradient: Callable[..., Any], weights: Weights, batch: Batch) -> Weights:
    """Call the user's gradient function on copies, and check the shapes of its answer."""
    arguments = (copy.deepcopy(weights), batch.x.copy(), batch.y.copy())
    try:
        inspect.signature(gradient).bind(*arguments)
    except TypeError:
        raise InputError("gradient must be a function of three arguments: weights, x, y.") from None
    answer = gradient(*arguments)
    if isinstance(answer, Mapping):
        claimed = Weights.from_names(answer, "the result of gradient")
    elif isinstance(answer, Sequence) and len(answer) == 2:
        claimed = Weights.from_lists(answer[0], answer[1], ("gradient()[0]", "gradient()[1]"))
    else:
        raise InputError(
            f"gradient returned {type(answer).__name__}. Return a dict with the names "
            f"{list(weights)}, or two lists in the layout of coefs_ and intercepts_."
        )
    if len(claimed) != len(weights):
        raise InputError(f"gradient returned {list(claimed)}, but there are {list(weights)}.")
    for name, array in weights.items():
        if claimed[name].shape != array.shape:
            hint = " Is it transposed?" if claimed[name].T.shape == array.shape else ""
            raise InputError(
                f"The gradient of {name} (layer {name[1:]}) has the shape {claimed[name].shape}, "
                f"but {name} has {array.shape}, with a row for each unit.{hint}"
            )
    return claimed


def _choose_entries(claimed: Array, ours: Array, most: int | None) -> list[tuple[int, ...]]:
    order = np.random.default_rng(0).permutation(claimed.size)
    gaps = np.nan_to_num(np.abs(claimed - ours).ravel()[order], nan=np.inf)
    order = order[np.argsort(-gaps, kind="stable")][:most]
    return [tuple(map(int, np.unravel_index(flat, claimed.shape))) for flat in order]


def _compare(
    probe: _Probe, name: str, claimed: Array, entries: list[tuple[int, ...]], tolerance: float
) -> Comparison:
    results = []  # (error, index, finite difference)
    for index in entries:
        step = probe.step(name, index)
        # Below this size a gradient's relative error would measure only the rounding.
        floor = probe.noise(step) / tolerance
        attempts = []
        for length in (step, step / 30):  # the shorter one copes with sharp bends and near kinks
            numeric, at_kink = probe.difference(name, index, length)
            size = max(abs(claimed[index]), abs(numeric), floor)
            error = abs(claimed[index] - numeric) / size if np.isfinite(claimed[index]) else np.inf
            attempts.append((float(error), index, float(numeric)))
            if error <= tolerance:
                break
        if error <= tolerance or not at_kink or error == np.inf:
            results.append(min(attempts))
    wrong = sum(error > tolerance for error, _, _ in results)
    error, index, numeric = max(results, default=(0.0, entries[0], np.nan))
    pairs = np.array([(claimed[index], numeric) for _, index, numeric in results])
    return Comparison(
        name=name,
        layer=int(name[1:]),
        size=claimed.size,
        checked=len(results),
        wrong=wrong,
        skipped=len(entries) - len(results),
        index=index,
        gradient=float(claimed[index]),
        finite_difference=numeric,
        error=error,
        ratio=_common_ratio(*pairs.T) if wrong > 1 else None,
    )


def _common_ratio(claimed: Array, numeric: Array) -> float | None:
    """The one factor by which all entries are wrong, if any, as after a lost sign or a lost 2."""
    if not (np.isfinite(claimed).all() and numeric.any()):
        return None
    ratio = float(claimed @ numeric / (numeric @ numeric))
    misfit = np.abs(claimed - ratio * numeric).max()
    return ratio if misfit <= 1e-4 * np.abs(claimed).max() else None
