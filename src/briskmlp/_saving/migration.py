"""Rewrite the description of a format 1 or 2 file as one of the present format."""

from collections import defaultdict
from typing import Any

from .._errors import InputError
from .._records.codec import Tensors

Record = dict[str, Any]
Arrays = dict[str, dict[str, str]]  # for each folder of arrays, their short and their full names

_HISTORY = {
    "iterations": "n_iter_",
    "rows_seen": "t_",
    "epochs_without_gain": "_no_improvement_count",
}
_OWN_FIELDS = {
    "numeric": ("decimal", "thousands", "unit"),
    "datetime": ("day_first", "time_of_day", "zoned"),
    "categorical": ("not_missing", "boolean", "code_width", "verbatim", "scalar"),
    "list": ("length",),
}


def migrated(description: Any, tensors: Tensors) -> Record:
    """An old description in the present format. The background's array is split by column."""
    arrays: Arrays = defaultdict(dict)
    for name in tensors:
        folder, _, short = name.rpartition("/")
        arrays[folder][short] = name
    try:
        fitted = description.pop("fitted")
        if description["estimator"].startswith("MLP"):
            return description | _drop_in(fitted, arrays)
        model = _model(fitted.pop("model"), fitted.pop("named_columns"), arrays, tensors)
        agreement = {entry["name"]: entry["value"] for entry in fitted.pop("agreement", ())}
        return description | {"model": model, "training": fitted | {"agreement": agreement}}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"it is inconsistent: it lacks its format's layout ({error!r}).") from None


def _drop_in(fitted: Record, arrays: Arrays) -> Record:
    history = {_HISTORY.get(k, f"{k}_"): value for k, value in fitted.pop("history").items()}
    if optimiser := fitted.pop("optimiser", None):
        count = min(optimiser["moments"], 3)
        optimiser["moments"] = [arrays[f"moments/{index}"] for index in range(count)]
    network = {"architecture": fitted["network"], "parameters": arrays["networks/0"]}
    training = {"history": history, "optimiser": optimiser}
    return {"model": fitted | {"network": network}, "training": training}


def _model(model: Record, named: bool, arrays: Arrays, tensors: Tensors) -> Record:
    columns = model["encoder"].pop("columns")
    encoder = _encoder(model.pop("encoder"), columns, arrays)
    model["schema"] = {"columns": list(map(migrated_column, columns)), "named": named}
    model["ensemble"] = _ensemble(model, encoder, "networks", arrays)
    if "classes" in model:
        model["target"] = {"kind": "classes", "labels": model.pop("classes")}
    else:
        model["target"] = {"kind": "quantities", **model.pop("quantities")}
    if intervals := model.get("intervals"):
        made = {name for derivation in encoder["derived"] for name in derivation["names"]}
        numbers = [n for n in encoder["numbers"] if n["column"] not in made]
        own: Record = encoder | {"numbers": numbers + intervals.pop("numbers"), "derived": []}
        intervals["anchors"] = _ensemble(intervals, own, "intervals", arrays)
        intervals["positions"] = "intervals/positions"
    if "background" in model:
        model["background"] = _background(model["background"], columns, tensors)
    return model


def _encoder(encoder: Record, columns: list[Record], arrays: Arrays) -> Record:
    """The encoder with shares of missing values. Format 1 knew only whether any were missing."""
    dates = {column["name"] for column in columns if column["kind"] == "datetime"}
    gappy = {each["column"] for each in encoder["categories"] if None in each["levels"]}
    for feature in encoder["numbers"] + encoder["categories"]:
        feature.setdefault("missing_share", 0.9 if feature["column"] in gappy else 0.0)
    for number in encoder["numbers"]:
        number.setdefault("is_date", number["column"] in dates)
    derived = enumerate(encoder.get("derived", ()))
    encoder["derived"] = [
        {"kind": d["kind"]} | d["fields"] | arrays[f"derived/{i}"] for i, d in derived
    ]
    return encoder


def migrated_column(old: Record) -> Record:
    """Keep the fields of a column's own kind, where formats 1 and 2 stored every kind's."""
    unit = "duration" if old["reason"].startswith("durations") else ""
    old = {"unit": unit, "legacy": True, **old}
    if old["kind"] == "categorical" and (old["decimal"] or old["day_first"] is not None):
        old["scalar"] = migrated_column(old | {"kind": "numeric" if old["decimal"] else "datetime"})
    kept = "kind", "name", "reason", "missing", "place", "legacy", *_OWN_FIELDS.get(old["kind"], ())
    return {field: old[field] for field in kept if field in old}


def _ensemble(record: Record, encoder: Record, folder: str, arrays: Arrays) -> Record:
    shapes = enumerate(record.pop("networks"))
    networks = [{"architecture": own, "parameters": arrays[f"{folder}/{i}"]} for i, own in shapes]
    return {"encoder": encoder, "networks": networks, "shares": record.pop("shares")}


def _background(background: Record, columns: list[Record], tensors: Tensors) -> Record:
    numbers: Any = tensors.pop("background/numbers", None)
    words, start, stored = list(background["words"]), 0, {}
    for column in columns:
        if column["kind"] in ("categorical", "text"):
            stored[column["name"]] = {"words": words.pop(0)}
        elif column["kind"] != "ignored":
            name, length = f"background/{start}", column["length"]
            own = numbers[:, start : start + length].astype("f4") if length else numbers[:, start]
            tensors[name], stored[column["name"]] = own, {"numbers": name}
            start += length or 1
    return {"columns": stored, "height": background["rows"]}
