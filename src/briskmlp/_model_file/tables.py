"""A tabular model in the model file: its columns, their encoding, its networks and its target."""

import itertools
import math
from typing import Any

import numpy as np

from .._messages import quoted
from .._model.derived.lists import Entries
from .._model.encoder import CYCLES, Category, Encoder, Number
from .._model.ensemble import Ensemble, embedding_for
from .._model.intervals import ANCHORS, Intervals, prediction_columns
from .._model.losses import REGRESSION_LOSSES
from .._model.model import Model
from .._model.target import ClassTarget, RegressionTarget, Target
from .._model.trend import Trend
from .._network.architecture import Network
from .._table.columns import DURATION, Column
from .._table.kinds.lists import MAX_LENGTH
from .._table.schema import Schema
from .background import BACKGROUND, read_background, write_background
from .container import Tensors
from .derived import DERIVATION, read_derivation, take_array, write_derivation
from .fields import OrAbsent, OrNull, checked, require, written
from .networks import ARCHITECTURE, prefixed, read_network
from .values import read_labels, write_array

_MOST_CODE_WIDTH = 2**20

COLUMN = {
    "name": str,
    "kind": {"numeric", "categorical", "datetime", "text", "list", "ignored"},
    "reason": str,
    "missing": [str],
    "not_missing": [str],
    "decimal": {"", ".", ","},
    "thousands": str,
    "day_first": OrNull(bool),
    "time_of_day": bool,
    "boolean": bool,
    "code_width": int,
    "place": [int],
    "unit": OrAbsent(str),
    "zoned": OrAbsent(OrNull(bool)),
    "verbatim": OrAbsent(bool),
    "length": OrAbsent(int),
    "stray_hashes": OrAbsent([int]),
    "symbols": OrAbsent(OrNull([str])),
    "abbreviated": OrAbsent(bool),
    "zone": OrAbsent(str),
    "offsets": OrAbsent([float]),
    "early": OrAbsent(bool),
    "float32": OrAbsent(bool),
    "legacy": OrAbsent(bool),
}
NUMBER = {
    "column": str,
    "part": {"value", *CYCLES},
    "centre": float,
    "scale": float,
    "knots": [float],
    "low": float,
    "high": float,
    "missing_share": OrAbsent(float),
    "is_date": OrAbsent(bool),
}
CATEGORY = {
    "column": str,
    "part": {"value", "missing"},
    "levels": [OrNull(str)],
    "pooled": int,
    "rare_hashes": OrAbsent([int]),
    "missing_share": OrAbsent(float),
}
ENCODER = {
    "columns": [COLUMN],
    "numbers": [NUMBER],
    "categories": [CATEGORY],
    "derived": OrAbsent([DERIVATION]),
}
_LOSS = {"name": set(REGRESSION_LOSSES), "parameter": float}
REGRESSION_TARGET = {
    "mean": [float],
    "scale": [float],
    "low": [float],
    "high": [float],
    "loss": OrAbsent(_LOSS),
}
_TREND = {"columns": [str], "centres": [float], "scales": [float], "slopes": [[float]]}
_INTERVALS = {"numbers": [NUMBER], "networks": [ARCHITECTURE], "shares": [float]}
_MODEL = {
    "encoder": ENCODER,
    "networks": [ARCHITECTURE],
    "shares": [float],
    "background": OrAbsent(BACKGROUND),
    "trend": OrAbsent(_TREND),
    "intervals": OrAbsent(_INTERVALS),
    "classes": OrAbsent(object),
    "quantities": OrAbsent(REGRESSION_TARGET),
}


def write_model(model: Model) -> tuple[Any, Tensors]:
    ensemble = model.ensemble
    tensors: Tensors = {}
    derived = [
        write_derivation(each, f"derived/{index}", tensors)
        for index, each in enumerate(ensemble.encoder.derived)
    ]
    record: dict[str, Any] = {
        "encoder": vars(ensemble.encoder) | {"columns": model.schema.columns, "derived": derived},
        **_write_networks(ensemble, "networks", tensors),
    }
    if isinstance(model.target, ClassTarget):
        record["classes"] = write_array(model.target.labels)
    else:
        record["quantities"] = model.target
    if model.background:
        record["background"] = write_background(model.schema, model.background, tensors)
    if model.trend:
        record["trend"] = model.trend
    if model.intervals:
        anchors, tensors["intervals/positions"] = model.intervals.anchors, model.intervals.positions
        numbers = anchors.encoder.numbers[len(ensemble.encoder.underived.numbers) :]
        record["intervals"] = {"numbers": numbers, **_write_networks(anchors, "intervals", tensors)}
    return written(record, _MODEL), tensors


def _write_networks(ensemble: Ensemble, prefix: str, tensors: Tensors) -> dict[str, Any]:
    for index, network in enumerate(ensemble.networks):
        tensors |= prefixed(f"{prefix}/{index}", network.parameters)
    return {
        "networks": [each.architecture for each in ensemble.networks],
        "shares": ensemble.shares,
    }


def read_model(stored: Any, tensors: Tensors, named: bool) -> Model:
    record = checked(stored, _MODEL, "model")
    columns, encoder = _read_encoder(_with_version_2_fields(record["encoder"]), tensors)
    target = _read_target(record)
    outputs = {target.loss.output, "logistic" if isinstance(target, ClassTarget) else "exp"}
    ensemble = _read_ensemble(record, tensors, "networks", encoder, (target.n_outputs, outputs))
    schema = Schema(columns, named)
    trend, intervals, background = map(record.get, ("trend", "intervals", "background"))
    require(
        isinstance(target, RegressionTarget) or not (trend or intervals),
        "classes have a trend or intervals",
    )
    return Model(
        schema,
        ensemble,
        target,
        trend and _read_trend(trend, schema, target.n_outputs),
        intervals and _read_intervals(intervals, tensors, encoder.underived, target.n_outputs),
        background and read_background(schema, background, tensors),
    )


def _read_ensemble(
    record: dict[str, Any],
    tensors: Tensors,
    prefix: str,
    encoder: Encoder,
    outputs: tuple[int, set[str]],
) -> Ensemble:
    """`outputs` are how many each network must have, and the links that it may use."""
    networks, shares = [], record["shares"]
    for index, shape in enumerate(record["networks"]):
        networks.append(read_network(shape, tensors, f"{prefix}/{index}"))
        _check_member(networks[-1], f"{prefix}/{index}", encoder, *outputs)
    require(len(shares) == len(networks), "there is not one share for each network")
    require(
        min(shares, default=0) >= 0 and abs(sum(shares) - 1) < 1e-4,
        "the networks' shares are negative or do not sum to 1",
    )
    return Ensemble(encoder, tuple(networks), shares)


def _read_trend(record: dict[str, Any], schema: Schema, targets: int) -> Trend:
    trend = Trend(**record)
    numeric = {column.name for column in schema.used if column.kind in ("numeric", "datetime")}
    require(
        set(trend.columns) <= numeric
        and len(set(map(len, record.values()))) == 1
        and set(map(len, trend.slopes)) == {targets}
        and np.isfinite([*trend.centres, *trend.scales, *np.ravel(trend.slopes)]).all()
        and min(trend.scales) > 0,
        "its trend does not suit its columns and targets",
    )
    return trend


def _read_intervals(
    record: dict[str, Any], tensors: Tensors, own: Encoder, targets: int
) -> Intervals:
    kinds = dict.fromkeys(prediction_columns(np.zeros((0, targets))), "numeric")
    numbers = tuple(Number(**fields) for fields in record["numbers"])
    for number in numbers:
        _check_number(number, kinds.get(number.column))
    encoder = Encoder(own.numbers + numbers, own.categories)
    anchors = _read_ensemble(
        record, tensors, "intervals", encoder, (targets * ANCHORS, {"identity"})
    )
    positions = take_array(tensors, "intervals/positions")
    require(
        positions.shape[:-1] == (targets,) and positions.size and (np.diff(positions) >= 0).all(),
        "its intervals have no rising positions for each target",
    )
    return Intervals(anchors, positions)


def _with_version_2_fields(record: dict[str, Any]) -> dict[str, Any]:
    """Work out what version 1 did not store. It knew only whether a column had gaps."""
    dates = {column["name"] for column in record["columns"] if column["kind"] == "datetime"}
    gappy = {each["column"] for each in record["categories"] if None in each["levels"]}
    for column in record["columns"]:
        column.setdefault("legacy", True)
        column.setdefault("unit", DURATION if column["reason"].startswith("durations") else "")
    for feature in record["numbers"] + record["categories"]:
        feature.setdefault("missing_share", 0.9 if feature["column"] in gappy else 0.0)
    for number in record["numbers"]:
        number.setdefault("is_date", number["column"] in dates)
    return record


def _read_encoder(record: dict[str, Any], tensors: Tensors) -> tuple[tuple[Column, ...], Encoder]:
    columns = tuple(Column(**fields) for fields in record["columns"])
    kinds: dict[str, str] = {column.name: column.kind for column in columns}
    encoder = Encoder(
        tuple(Number(**fields) for fields in record["numbers"]),
        tuple(Category(**fields) for fields in record["categories"]),
        tuple(
            read_derivation(each, f"derived/{index}", tensors, kinds)
            for index, each in enumerate(record.get("derived", ()))
        ),
    )
    lengths = {d.column: len(d.names) - 1 for d in encoder.derived if isinstance(d, Entries)}
    require(
        all(c.length == lengths.get(c.name, 0) <= MAX_LENGTH for c in columns),
        "a column's lists have an impossible length",
    )
    made = [name for derivation in encoder.derived for name in derivation.names]
    kinds |= dict.fromkeys(made, "numeric")
    require(
        columns and len(kinds) == len(columns) + len(made), "columns are absent or share a name"
    )
    for column in columns:
        placed = not column.place or (len(column.place) == 2 and column.place[0] < column.place[1])
        require(
            placed and column.code_width <= _MOST_CODE_WIDTH,
            f"column {quoted(column.name)} has an impossible place or code width",
        )
    for number in encoder.numbers:
        _check_number(number, kinds.get(number.column))
    for category in encoder.categories:
        _check_category(category, kinds.get(category.column))
    return columns, encoder


def _check_number(number: Number, kind: str | None) -> None:
    name = f"the number from column {quoted(number.column)}"
    suits = kind == "datetime" or (kind == "numeric" and number.part == "value")
    require(suits, f"{name} has no column of its kind")
    figures = (number.centre, number.scale, number.low, number.high, *number.knots)
    require(all(map(math.isfinite, figures)) and number.scale > 0, f"{name} has no usable scale")
    rising = all(a < b for a, b in itertools.pairwise(number.knots))
    require(rising and len(number.knots) != 1, f"{name} has knots that do not rise")


def _check_category(category: Category, kind: str | None) -> None:
    name, levels = f"the category from column {quoted(category.column)}", category.levels
    if category.part == "missing":
        require(kind in ("numeric", "datetime"), f"{name} has no column of its kind")
        require(levels == (None, "present") and not category.pooled, f"{name} has other levels")
    else:
        require(kind == "categorical", f"{name} has no column of its kind")
        require(0 < len(set(levels)) == len(levels), f"{name} has no levels, or repeats one")
        require(category.pooled <= len(levels), f"{name} pools more levels than it has")


def _read_target(record: dict[str, Any]) -> Target:
    require(("classes" in record) != ("quantities" in record), "it needs exactly one target")
    if "classes" in record:
        return ClassTarget(read_labels(record["classes"]))
    fields = dict(record["quantities"])
    loss = fields.pop("loss", {"name": "squared_error", "parameter": 0.0})
    require(
        loss["name"] != "tweedie" or 1 < loss["parameter"] < 2, "its Tweedie power is impossible"
    )
    target = RegressionTarget(**fields, loss=REGRESSION_LOSSES[loss["name"]](loss["parameter"]))
    require(len(set(map(len, fields.values()))) == 1, "the targets' lists differ")
    require(
        np.isfinite(target.mean + target.scale).all()
        and np.less_equal(target.low, target.high).all(),
        "the targets have no usable scale or range",
    )
    return target


def _check_member(
    network: Network, name: str, encoder: Encoder, n_outputs: int, links: set[str]
) -> None:
    architecture, whole = network.architecture, embedding_for(encoder, 0, True)
    fits = architecture.n_columns == whole.n_columns
    if embedding := architecture.embedding:
        fits = fits and embedding.levels == whole.levels
        fits = fits and all(a in (0, b) for a, b in zip(embedding.bins, whole.bins, strict=True))
    require(fits, f"{name} does not read what the encoder gives")
    require(
        architecture.widths[-1] == n_outputs and architecture.output in links,
        f"{name} does not give what the target needs",
    )
    require(network.dtype == np.float32, f"{name} is not float32")
