"""`briskmlp evaluate`: scoring a saved model on a file."""

from typing import Annotated

from .._atomic import check_outputs
from . import flags
from .flags import option


@flags.reads_a_file
def evaluate(
    model: flags.ModelFile,
    data: flags.Data,
    report: flags.Report = None,
    against: Annotated[
        str | None, option("--against", "OLD", "A saved model to compare with, on the same rows.")
    ] = None,
    target: flags.TrueValues = None,
    weight: flags.Weights = None,
    positive: flags.Positive = None,
    threshold: flags.Threshold = None,
    threads: flags.Threads = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: flags.Json = False,
) -> None:
    """Score a saved model on rows whose answers are known.

    \b
    Examples:
      briskmlp evaluate churn.mlp last-month.csv
      briskmlp evaluate churn.mlp last-month.csv --report last-month.html --json
      briskmlp evaluate churn.mlp last-month.csv --threshold 30%
      briskmlp evaluate retrained.mlp last-month.csv --against churn.mlp
    """
    check_outputs({"--report": report}, model, data, against)
    from .._workflow.saved import open_model, read_labelled, score_saved
    from . import results

    saved = open_model(model, threads).with_threshold(threshold, "--threshold")
    rival = None if against is None else open_model(against, threads)
    levels = [c.name for c in rival.schema.used if c.kind == "categorical"] if rival else []
    cells, roles = read_labelled(saved, data, reading, target or (), weight, levels)
    result = score_saved(saved, cells, roles, positive, rival)
    results.show(result, json, report, model, data, against, rival_file=against)
