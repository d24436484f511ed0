"""The ONNX file of one fitted estimator."""

import os
from typing import Any

from ..._errors import InputError
from ..._onnx import models
from ..._onnx.tables import write_table_model
from ..mlp.base import BaseMLP


def write_graph(model: Any, path: str | os.PathLike[str], quantiles: Any = None) -> None:
    if not isinstance(model, BaseMLP):
        write_table_model(model._model, path, getattr(model, "threshold", None), quantiles)
        return
    if quantiles is not None:
        raise InputError("quantiles needs a TabularRegressor that was fitted with intervals=True.")
    names = getattr(model, "feature_names_in_", None)
    plain = models.Plain(
        model._network(),
        None if names is None else names.tolist(),
        getattr(model, "classes_", None),
        getattr(model, "_label_form", "column") != "column",
    )
    models.write_plain_model(plain, path)
