"""`briskmlp drift`: comparing new rows with those that a model was trained on."""

from typing import Annotated

import typer

from .. import _console as console
from .._atomic import check_outputs, replacing
from . import flags
from .flags import option


@flags.reads_a_file
def drift(
    model: flags.ModelFile,
    data: flags.Data,
    report: flags.Report = None,
    strict: Annotated[
        bool, option("--strict", None, "Exit with 1 if a column has drifted.")
    ] = False,
    threads: flags.Threads = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: flags.Json = False,
) -> None:
    """Say which columns have changed since training, and how. It needs no targets.

    The columns come worst first: by the size of the change, times how much the model relies on
    the column. The input may be of any length.

    \b
    Examples:
      briskmlp drift churn.mlp this-month.csv
      briskmlp drift churn.mlp this-month.csv --report drift.html
      briskmlp drift churn.mlp this-month.csv --strict --json
    """
    check_outputs({"--report": report}, model, data)
    from .._files.reading import name_of
    from .._messages import Redactor
    from .._workflow.drift import drift_in_file
    from .._workflow.saved import open_model

    saved = open_model(model, threads)
    found = drift_in_file(saved, data, reading, console.is_watching())
    redact = Redactor([column.name for column in saved.schema.columns], [model, data])
    if json:
        console.show_json(found.to_dict(), redact)
    else:
        console.show(str(found))
    if report:
        from .._report.frame import render

        names = {"model": redact(model), "source": redact(name_of(data))}
        page = render(
            "drift.html", found=found, warnings=console.shareable_warnings(redact), **names
        )
        with replacing(report) as scratch:
            scratch.write_text(page, encoding="utf-8")
        console.note(f"Wrote the report to {report}.")
    if strict and found.drifted:
        raise typer.Exit(1)
