"""What a model file holds, whichever estimator wrote it. See docs/file-format.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from .. import _derived  # noqa: F401 (a file may hold any of its kinds)
from .._errors import prefixing_errors, require
from .._model.drop_in import DropInModel
from .._model.model import Model
from .._records.codec import Tensors, from_record
from .._table import inference  # noqa: F401 (so that every column kind is known)
from . import container
from .migration import migrated


class Description(NamedTuple):
    written_by: str
    estimator: Literal["MLPClassifier", "MLPRegressor", "TabularClassifier", "TabularRegressor"]
    parameters: dict[str, Any]  # from `write_value`
    model: Any  # the record of all that predicting needs
    training: Any  # the record of the curves, and of what further training needs
    metadata: dict[str, Any]

    def read_model(self, tensors: Tensors) -> Any:
        """The `DropInModel` or `Model`. Its arrays leave `tensors`."""
        is_drop_in = self.estimator.startswith("MLP")
        model = from_record(self.model, DropInModel if is_drop_in else Model, tensors, "model")
        classes = model.classes is not None if is_drop_in else model.target.classifies
        suits = classes == self.estimator.endswith("Classifier")
        require(suits, f"its target is not that of a {self.estimator}")
        return model


@contextmanager
def opened(file: container.File) -> Iterator[tuple[Description, Tensors]]:
    """Read a file of any format. An InputError, here or in the block, gets the file's name."""
    with prefixing_errors(f"{container.name_of(file)} cannot be loaded"):
        version, stored, tensors = container.read(file)
        stored = stored if version == container.VERSION else migrated(stored, tensors)
        yield from_record(stored, Description, {}, "description"), tensors
