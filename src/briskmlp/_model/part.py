"""What every part of a fitted model offers. The file, `inspect` and ONNX ask for nothing else."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .._arrays import Array
from .._table.table import Table

if TYPE_CHECKING:
    from .model import Model


class ModelPart:
    """A dataclass in a field of `Model`. `_records` stores it by its annotations."""

    def transform(self, g: Array, table: Table, model: "Model") -> Array:
        """Take the networks' outputs (..., rows, outputs) a step towards the predictions."""
        return g

    def facts(self) -> dict[str, Any]:
        """What `inspect --json` says of the part."""
        return {}

    def sentences(self) -> list[str]:
        """What `inspect` says of the part."""
        return []

    def derived_names(self) -> Iterable[tuple[str, str]]:
        """What the part makes of input columns: each column's name, with the name of that."""
        return ()

    def validate_in(self, model: "Model") -> None:
        """Raise an InputError if the part, as a file gave it, does not fit the model's others."""
