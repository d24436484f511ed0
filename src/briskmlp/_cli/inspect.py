"""`briskmlp inspect`: its flags. `describing` does the work."""

from typing import Annotated

import typer

from .. import _console as console
from .._messages import Redactor
from . import flags


@flags.reads_a_file
def inspect(
    source: Annotated[
        str, typer.Argument(metavar="DATA|MODEL", help="A table, - for standard input, or a model.")
    ],
    drop: flags.Drop = None,
    categorical: flags.Categorical = None,
    numeric: flags.Numeric = None,
    text: flags.Text = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: flags.Json = False,
) -> None:
    """Show how a table's columns are read, or what a model holds.

    \b
    Examples:
      briskmlp inspect customers.csv
      briskmlp inspect readings.csv --na-values=-200 --day-first --json
      briskmlp inspect churn.mlp
    """
    from .._saving.container import is_model_file

    if is_model_file(source) or source.lower().endswith((".mlp", ".onnx")):
        from .describing_models import describe_model

        if drop or categorical or numeric or text or reading != flags.DETECTED:
            flags.misuse("MODEL", "it takes only --json. The other flags are for reading a table.")
        facts, shown = describe_model(source)
        redact = Redactor(paths=[source])
    else:
        from .._workflow import inputs
        from .describing import describe_table

        columns = inputs.ColumnFlags(drop or (), categorical or (), numeric or (), text or ())
        cells = inputs.read(source, reading, keep=columns.as_written())
        facts, shown = describe_table(cells, columns)
        redact = inputs.redactor_for(cells, (), source)
        facts["notes"] = list(map(redact, facts["notes"]))
    if json:
        console.show_json(facts, redact)
    else:
        console.show(shown)
