"""What a model file records of the training behind it."""

import json
from dataclasses import dataclass, fields
from typing import Any

from .._records.codec import from_record, to_record
from .._saving.estimators import get_metadata, set_metadata
from .._saving.migration import migrated_column
from .._table.columns import Column
from .baselines import Baselines


@dataclass(frozen=True)
class Provenance:
    """A model that was saved straight after `fit` has none of it."""

    targets: tuple[Column, ...] = ()  # with their spelling in the training file
    weight: str | None = None
    positive: str | None = None
    rows: int | None = None  # that this very model was trained on
    source: str | None = None  # the name of their file, without its folder
    state: str | None = None  # "scored", "refit" or "interrupted"
    evaluation: dict[str, Any] | None = None  # `Evaluation.to_dict()`, with None for NaN
    baselines: list[Baselines] | None = None  # for each target
    sketch: Any = None  # the hashes of rows in a file of format 1 or 2

    def attach_to(self, estimator: Any) -> None:
        stored: dict[str, object] = {
            **vars(self),
            "targets": to_record(self.targets, tuple[Column, ...], {}, "targets"),
            "baselines": [own.to_json() for own in self.baselines or ()] or None,
        }
        set_metadata(estimator, json.loads(json.dumps(stored), parse_constant=lambda _: None))

    @classmethod
    def of(cls, estimator: Any) -> "Provenance":
        """Read it from any fitted estimator. Only a tabular one has any."""
        metadata = get_metadata(estimator) if hasattr(estimator, "_model") else {}
        stored: dict[str, Any] = {field.name: metadata.get(field.name) for field in fields(cls)}
        if target := metadata.get("target"):  # formats 1 and 2 have one
            stored["targets"] = [migrated_column(target)]
        stored["targets"] = from_record(stored["targets"] or [], tuple[Column, ...], {}, "targets")
        if listed := stored["baselines"]:  # formats 1 and 2 have one, not in a list
            listed = [listed] if isinstance(listed, dict) else listed
            stored["baselines"] = list(map(Baselines.from_json, listed))
        return cls(**stored)
