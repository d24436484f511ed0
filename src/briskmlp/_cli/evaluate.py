"""`briskmlp evaluate`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from .._errors import InputError
from . import flags
from .flags import option

if TYPE_CHECKING:
    from .._files import ReadOptions, Table
    from .._table.columns import Column
    from .models import Saved


def evaluate(
    model: flags.ModelFile,
    data: flags.Data,
    report: flags.Report = None,
    target: Annotated[
        str | None, option("--target", "COL", "The column of true values, if not as in training.")
    ] = None,
    weight: Annotated[
        str | None, option("--weight", "COL", "The column of weights, if not as in training.")
    ] = None,
    positive: flags.Positive = None,
    threads: flags.Threads = None,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    na_values: flags.NaValues = None,
    header: flags.Header = None,
    sheet: flags.Sheet = None,
    day_first: flags.DayFirst = None,
    json: flags.Json = False,
) -> None:
    """Score a saved model on rows whose answers are known.

    \b
    Examples:
      briskmlp evaluate churn.mlp last-month.csv
      briskmlp evaluate churn.mlp last-month.csv --report last-month.html --json
    """
    reading = flags.read_options(sep, decimal, encoding, na_values, header, sheet, day_first)
    from .._evaluation.study import study_fitted
    from . import console, inputs, results
    from .models import open_model
    from .targets import Roles, labelled_rows

    inputs.check_outputs({"--report": report}, model, data)
    saved = open_model(model, threads)
    table, column = _read_with_target(saved, data, reading, target)
    weight = inputs.column_named(weight, table.frame.columns, "--weight") or saved.provenance.weight
    source = inputs.source_name(data)
    roles = Roles(column, weight).within(table.frame, source)
    if roles.weight:
        console.note(f"Rows are weighted by {roles.weight!r}.")
    rows = labelled_rows(table.frame, roles, source)
    rows = replace(rows, frame=saved.predictor.readable(rows.frame))
    with console.working("Scoring"):
        study = study_fitted(saved.predictor, rows, saved.provenance, positive, "--positive")
    results.show(study.evaluation, column.name, "", json)
    if report:
        results.report(study, table, data, column.name, "", report)


def _read_with_target(
    saved: "Saved", data: str, reading: "ReadOptions", target: str | None
) -> tuple["Table", "Column"]:
    from .._messages import listing
    from . import inputs
    from .targets import in_file_order, target_column

    stored, features = saved.provenance.target, {column.name for column in saved.columns}
    if stored and target in (None, stored.name):
        columns = in_file_order(saved.columns, stored)
        return inputs.read_with_target(data, reading, columns, stored.name), stored
    table = inputs.read(data, reading, saved.columns)
    spare = [name for name in table.frame.columns if name not in features]
    name = inputs.column_named(target, table.frame.columns, "--target")
    if name is None and len(spare) != 1:
        choices = f"; it may be one of {listing(spare)}" if spare else ""
        raise InputError(f"The model does not record its target's name. Pass --target{choices}.")
    name = spare[0] if name is None else name
    if any(column.name == name and column.kind != "ignored" for column in saved.columns):
        raise InputError(f"--target: column {name!r} is one of the model's features.")
    task = "regression" if saved.predictor.labels is None else "classification"
    return table, target_column(table, name, task)
