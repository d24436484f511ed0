"""`briskmlp predict`: its flags, and the columns that they ask for."""

from typing import Annotated

from .. import _console as console
from .._atomic import check_outputs
from .._messages import counted
from . import flags
from .flags import misuse, option


@flags.reads_a_file
def predict(
    model: flags.ModelFile,
    data: flags.Data,
    output: Annotated[
        str | None,
        option(
            "--output", "FILE", "A .csv, .tsv, .csv.gz, .jsonl or .parquet file to write.", "-o"
        ),
    ] = None,
    proba: Annotated[bool, option("--proba", None, "Add each class's probability.")] = False,
    threshold: flags.Threshold = None,
    positive: flags.Positive = None,
    interval: Annotated[
        float | None,
        option(
            "--interval",
            "SHARE",
            "Add a range that holds the truth this often, such as 0.9.",
            callback=flags.between(0, 1, "a share between 0 and 1, such as 0.9"),
        ),
    ] = None,
    quantiles: Annotated[
        list[str] | None, option("--quantiles", "0.1,0.9", "Add these quantiles of the target.")
    ] = None,
    reasons: Annotated[
        int | None,
        option("--reasons", "N", "Add the N columns that moved each prediction most.", min=1),
    ] = None,
    embed: Annotated[
        bool, option("--embed", None, "Add each row's place in a hidden layer.")
    ] = False,
    keep: Annotated[
        list[str] | None, option("--keep", "A,B", "Columns to copy to the output, such as an ID.")
    ] = None,
    strict: Annotated[
        bool, option("--strict", None, "Refuse values unlike training's, not just warn.")
    ] = False,
    threads: flags.Threads = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: Annotated[bool, option("--json", None, "Write JSON Lines, not CSV.")] = False,
) -> None:
    """Predict every row of a table, in order.

    Writes CSV to standard output, unless -o names a file. The input may be of any length. A
    threshold that was saved with the model applies unless --threshold is given.

    \b
    Examples:
      briskmlp predict churn.mlp new.csv
      briskmlp predict churn.mlp new.csv --proba --keep id -o scored.parquet
      briskmlp predict churn.mlp new.csv --threshold 0.3 --strict
      briskmlp predict price.mlp new.csv --interval 0.9 --reasons 3
      cat new.csv | briskmlp predict churn.mlp - > scored.csv
    """
    levels = flags.quantile_levels(quantiles)
    from .._files import writing
    from .._progress import progress_bar
    from .._workflow import predict as workflow
    from .._workflow.saved import open_model

    output = None if output == "-" else output
    check_outputs({"-o": output}, model, data)
    form = writing.form_of(output, json)
    if json and form == "parquet":
        misuse("--json", f"it writes JSON Lines, and {output} is a Parquet file. Choose one.")
    if positive is not None and threshold is None and not reasons:
        console.warn("--positive has no effect without --threshold or --reasons.")
    saved = open_model(model, threads)
    position = saved.positive_position(positive, "--positive")
    columns = [workflow.prediction_columns(saved, proba, threshold, position)]
    if interval or levels:
        columns.append(workflow.interval_columns(saved, interval, levels))
    if reasons:
        columns.append(workflow.reason_columns(saved, reasons, position))
    if embed:
        columns.append(workflow.embedding_columns(saved))
    is_costly = bool(reasons) or embed
    pieces = workflow.predictions(saved, data, reading, columns, keep or [], strict, is_costly)
    rows, is_shown = 0, bool(output) and console.is_watching()
    with writing.opened(output, form) as write, progress_bar(is_shown, "Predicting") as report:
        for frame, done in pieces:
            write(frame)
            report(done)
            rows += frame.height
    if output:
        console.note(f"Wrote {counted(rows, 'prediction')} to {output}.")
