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

    target: Column | None = None  # with its spelling in the training file
    weight: str | None = None
    positive: str | None = None
    rows: int | None = None  # that this very model was trained on
    state: str | None = None  # "scored", "refit" or "interrupted"
    evaluation: dict[str, Any] | None = None  # `Evaluation.to_dict()`, with None for NaN
    baselines: Baselines | None = None
    sketch: Any = None  # `audit.sketch_of` the training rows

    def positive_of(self, labels: list[Any] | None) -> str | None:
        """The recorded positive class, unless one of the two occurred only among the test rows."""
        return self.positive if labels is not None and len(labels) == 2 else None

    def attach_to(self, estimator: Any) -> None:
        stored = vars(self) | {
            "target": to_record(self.target, Column | None, {}, "target"),
            "baselines": self.baselines and self.baselines.to_json(),
        }
        set_metadata(estimator, json.loads(json.dumps(stored), parse_constant=lambda _: None))

    @classmethod
    def of(cls, estimator: Any) -> "Provenance":
        metadata = get_metadata(estimator)
        stored: dict[str, Any] = {field.name: metadata.get(field.name) for field in fields(cls)}
        if target := stored["target"]:
            target = target if "legacy" in target else migrated_column(target)
            stored["target"] = from_record(target, Column, {}, "target")
        stored["baselines"] = stored["baselines"] and Baselines.from_json(stored["baselines"])
        return cls(**stored)
