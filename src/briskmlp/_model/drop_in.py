"""The fitted model of an MLPClassifier or MLPRegressor: one network that reads a matrix."""

from dataclasses import dataclass
from typing import Any, Literal

from .._errors import require
from .._network.architecture import Network
from .._records.values import Labels
from .ensemble import network_facts, network_sentences
from .part import ModelPart


@dataclass(frozen=True)
class DropInModel(ModelPart):
    network: Network
    feature_names: tuple[str, ...] | None
    classes: Labels | None = None  # None for regression
    label_form: Literal["column", "dense", "sparse"] = "column"  # the others have several a row

    @property
    def parts(self) -> list[ModelPart]:
        return [self]

    @property
    def is_multilabel(self) -> bool:
        return self.label_form != "column"

    def facts(self) -> dict[str, Any]:
        return network_facts([self.network])

    def sentences(self) -> list[str]:
        return network_sentences([self.network])

    def validate(self) -> None:
        shape, names = self.network.architecture, self.feature_names
        require(not (shape.embedding or shape.learned_gains), "its network is not a plain one")
        is_named = names is None or len(names) == shape.widths[0]
        require(is_named, "there is not one name for each feature")
        if self.classes is None:
            require(shape.output in ("identity", "exp"), "its outputs are not those of a regressor")
            return
        count = len(self.classes)
        allowed = [(count, "logistic")]
        if not self.is_multilabel:
            allowed = [(count if count > 2 else 1, "logistic")] + [(count, "softmax")] * (count > 1)
        require((shape.widths[-1], shape.output) in allowed, "its outputs do not suit its classes")
