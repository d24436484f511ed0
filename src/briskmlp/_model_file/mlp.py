"""What an MLPClassifier or MLPRegressor needs from its model file in order to predict."""

from typing import Any, NamedTuple

from .._arrays import Array
from .._network.architecture import Network
from .container import Tensors
from .fields import OrAbsent, OrNull, require
from .networks import ARCHITECTURE, read_network
from .values import read_labels

MLP = {
    "network": ARCHITECTURE,
    "feature_names": OrNull([str]),
    "classes": OrAbsent(object),
    "label_form": OrAbsent({"column", "dense", "sparse"}),
}


class SavedMLP(NamedTuple):
    network: Network
    feature_names: tuple[str, ...] | None
    classes: Array | None
    label_form: str | None  # "column", or for several labels a row "dense" or "sparse"


def read_mlp(record: dict[str, Any], tensors: Tensors, classifies: bool) -> SavedMLP:
    """`record` has been checked against MLP."""
    network, names = read_network(record["network"], tensors, "networks/0"), record["feature_names"]
    shape = network.architecture
    require(not (shape.embedding or shape.learned_gains), "its network is not a plain one")
    require(
        names is None or len(names) == shape.widths[0], "there is not one name for each feature"
    )
    if not classifies:
        suits = shape.output in ("identity", "exp") and "classes" not in record
        require(suits, "its outputs are not those of a regressor")
        return SavedMLP(network, names, None, None)
    require("classes" in record and "label_form" in record, "it is a classifier without classes")
    count = len(classes := read_labels(record["classes"]))
    allowed = [(count, "logistic")]
    if record["label_form"] == "column":
        allowed = [(count if count > 2 else 1, "logistic")] + [(count, "softmax")] * (count > 1)
    require((shape.widths[-1], shape.output) in allowed, "its outputs do not suit its classes")
    return SavedMLP(network, names, classes, record["label_form"])
