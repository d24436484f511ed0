"""`drift`, for a table in Python and for a file of any length."""

from collections.abc import Iterator
from typing import Any

from .._errors import InputError
from .._evaluation.drift import Drift, measure_drift
from .._evaluation.predictor import FittedEstimator
from .._evaluation.provenance import Provenance
from .._files.options import ReadOptions
from .._files.reading import read_batches
from .._model.model import Model
from .._progress import progress_bar
from .._table.containers import raw_table
from .._table.table import ColumnWarning, Table, added_up, warn_of
from . import inputs


def drift(model: Any, X: Any) -> Drift:
    """Compare new rows with what a model kept of its training rows. It needs no targets.

    A column has drifted when its change is beyond chance and large enough to matter. Rows like
    training's raise a false alarm under 2% of the time, however many the columns.

    Parameters
    ----------
    model : TabularClassifier, TabularRegressor, or a predictor of one
    X : table
        Anything that the model predicts for, with a few hundred rows or more.

    Returns
    -------
    found : Drift
        `found.drifted` names the columns that have drifted, worst first: by the size of the change
        times the column's importance. `found.columns` and `found.predictions` have the details,
        `found.to_dict()` gives them as plain data, and `print(found)` in words.
    """
    fitted = _fitted_model(model)
    return measure_drift(fitted, [_read(fitted, X)], Provenance.of(model).rows)


def _read(model: Model, X: Any) -> Table:
    table = model.schema.read(raw_table(X))
    warn_of(table.data_warnings)
    return table


def drift_in_file(
    saved: FittedEstimator, source: str, reading: ReadOptions, shows_progress: bool
) -> Drift:
    """Measure the drift of a file's rows, a batch at a time."""
    model = _fitted_model(saved.estimator)

    def tables() -> Iterator[Table]:
        found: list[ColumnWarning] = []
        with progress_bar(shows_progress, "Comparing") as report:
            for batch in read_batches(source, reading, saved.schema.columns):
                inputs.warn_of_notes(batch.notes)
                yield (table := saved.schema.read(batch.raw))
                found = added_up([*found, *table.data_warnings])
                report(batch.progress or 0.0)
        inputs.warn_of_each(found)

    return measure_drift(model, tables(), saved.provenance.rows)


def _fitted_model(estimator: Any) -> Model:
    if isinstance(model := getattr(estimator, "_model", None), Model):
        return model
    name = type(estimator).__name__
    if hasattr(estimator, "preset"):
        raise InputError(f"This {name} is not fitted yet. Call fit first.")
    raise InputError(
        f"drift needs a TabularClassifier or a TabularRegressor, as only they keep a summary of "
        f"their training rows, and this is a {name}."
        + " Open the file first, with briskmlp.load."
        * isinstance(estimator, str)
    )
