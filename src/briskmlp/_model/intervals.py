"""Quantiles of the target: networks give their shape, and held-out rows their levels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Array
from .._errors import InputError, require
from .._table.kinds.numbers import NumberColumn
from .._table.table import Table
from .ensemble import Ensemble, Forward
from .part import ModelPart
from .target import RegressionTarget

if TYPE_CHECKING:
    from .model import Model

ANCHORS = 11  # from about 5% to 95%
MOST_POSITIONS = 1999  # enough for a coverage of 99.9%
LEAST_GAP = 1e-6  # between neighbouring anchors, in the scaled target's units


@dataclass(frozen=True, eq=False)
class Intervals(ModelPart):
    """Conformalised quantile regression (Romano, Patterson and Candès, 2019), at every level.

    A row's anchors are a few rough quantiles of the model's error there. Its error is measured as
    a position among them, and the positions of held-out rows say where each level lies.
    """

    anchors: Ensemble  # reads the table and `prediction_columns`; gives (rows, targets · anchors)
    positions: Array  # (targets, n) ascending; the i-th of n is the level i / (n + 1)

    def quantiles(self, table: Table, levels: Array, model: "Model", forward: Forward) -> Array:
        """The model's quantiles: (rows, levels), or (rows, targets, levels) for several targets."""
        g = model.ensemble.outputs(table, forward)
        anchors = self.anchors.outputs(table.with_columns(prediction_columns(g)), forward)
        rising = in_order(anchors.reshape(*g.shape, ANCHORS))
        g = g + np.einsum("rta,tal->lrt", rising, self.mixing(levels))
        g = np.maximum(g, 0) if model.target.loss.output == "exp" else g
        values = np.moveaxis(model.decoded(g, table), 0, 2)
        return values[:, 0] if values.shape[1] == 1 else values

    def facts(self) -> dict[str, Any]:
        return {"intervals": True}

    def sentences(self) -> list[str]:
        return ["It gives intervals."]

    def validate_in(self, model: "Model") -> None:
        targets, positions = model.target.n_outputs, self.positions
        require(isinstance(model.target, RegressionTarget), "classes have intervals")
        own = (NumberColumn(name) for name in prediction_columns(np.zeros((0, targets))))
        self.anchors.encoder.validate_for([*model.schema.columns, *own])
        self.anchors.validate_outputs(targets * ANCHORS, {"identity"})
        fits = positions.shape[:-1] == (targets,) and positions.size and positions.dtype == "f8"
        require(fits and (np.diff(positions) >= 0).all(), "its intervals' positions do not rise")

    def supports(self, levels: Array) -> Array:
        """Whether each level lies within the held-out rows, so that it can be vouched for."""
        return np.minimum(levels, 1 - levels) * (self.positions.shape[1] + 1) > 1 - 1e-9

    def mixing(self, levels: Array) -> Array:
        """The weight of each rising anchor in each quantile, as (targets, anchors, levels)."""
        count = self.positions.shape[1]
        ranks = np.arange(1, count + 1) / (count + 1)
        if not self.supports(levels).all():
            raise InputError(
                f"The intervals rest on {count:,} held-out rows, which support a coverage of at "
                f"most {np.floor(1e4 * (1 - 2 * ranks[0])) / 1e4:g} and no quantile further out. "
                "Ask for less" + ", or fit on more rows" * (count < MOST_POSITIONS) + "."
            )
        wanted = np.array([np.interp(levels, ranks, own) for own in self.positions])[:, None]
        inside, places = np.clip(wanted, 0, ANCHORS - 1), np.arange(ANCHORS)[:, None]
        between = np.maximum(1 - np.abs(inside - places), 0)
        # Beyond the anchors, one step is the way from the middle one to the outermost.
        return between + np.abs(wanted - inside) * (between - (places == ANCHORS // 2))


def prediction_columns(g: Array) -> dict[str, Array]:
    """The model's own outputs (rows, targets), under names that no input column has."""
    return {f"\0prediction {index}": column for index, column in enumerate(g.T)}


def in_order(anchors: Array) -> Array:
    return np.sort(anchors, axis=-1) + LEAST_GAP * np.arange(ANCHORS)


def positions_among(anchors: Array, errors: Array) -> Array:
    """Where each error (rows, targets) lies among its anchors (rows, targets, anchors)."""
    rising, errors = in_order(anchors), errors[..., None]
    passed = np.clip((errors - rising[..., :-1]) / np.diff(rising), 0, 1).sum(axis=-1)
    inside = np.clip(errors, rising[..., :1], rising[..., -1:])
    step = np.maximum(np.abs(inside - rising[..., ANCHORS // 2, None]), LEAST_GAP)
    return passed + ((errors - inside) / step)[..., 0]


def checked_levels(levels: object, name: str = "quantiles") -> Array:
    try:
        values = np.atleast_1d(np.asarray(levels, np.float64))
    except (TypeError, ValueError):
        values = np.array([])
    if values.ndim != 1 or not len(values) or not ((values > 0) & (values < 1)).all():
        raise InputError(f"{name} must lie between 0 and 1, as in 0.9 for 90%; got {levels!r}.")
    return values


def interval_levels(coverage: object) -> Array:
    """The two levels of a central interval."""
    shares = checked_levels(coverage, "coverage")
    if np.ndim(coverage):  # type: ignore[arg-type]
        raise InputError(f"coverage must be one number; got {coverage!r}.")
    return np.array([(1 - shares[0]) / 2, (1 + shares[0]) / 2])
