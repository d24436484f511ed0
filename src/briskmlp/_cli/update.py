"""`briskmlp update`: training a saved model on with new rows."""

from pathlib import Path
from typing import Annotated

from .. import _console as console
from .._atomic import check_outputs, unused_name
from .._errors import InputError
from . import flags
from .flags import misuse, option


@flags.reads_a_file
def update(
    model: flags.ModelFile,
    data: flags.Data,
    output: Annotated[str, option("--output", "NEW", "Save the new model.", "-o")],
    calibrate_only: Annotated[
        bool,
        option("--calibrate-only", None, "Refit the probabilities or intervals, and no network."),
    ] = False,
    report: flags.Report = None,
    target: flags.TrueValues = None,
    weight: flags.Weights = None,
    test_size: flags.TestSize = None,
    time_limit: flags.TimeLimit = None,
    seed: flags.Seed = 0,
    threads: flags.Threads = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: flags.Json = False,
) -> None:
    """Train a saved model on with new rows, without the old ones.

    Some of the new rows are held out to say whether the update beats the old model. The saved
    model then learns from all of them. NEW may be MODEL itself, which a failure, Ctrl-C or an
    update that scores worse leaves as it was.

    \b
    Examples:
      briskmlp update churn.mlp last-month.csv -o churn-2.mlp
      briskmlp update demand.mlp last-week.csv -o demand.mlp --calibrate-only --json
    """
    if calibrate_only and time_limit:
        misuse("--time-limit", "it cannot go with --calibrate-only, which trains no network.")
    check_outputs({"-o": output, "--report": report}, data)
    check_outputs({"--report": report}, model)
    from .._workflow import update as workflow
    from .._workflow.saved import open_model, read_labelled
    from .._workflow.scoring import Splitting
    from . import results

    if (saved := open_model(model, threads)).model is None:
        kind = type(saved.estimator).__name__
        raise InputError(f"update needs a tabular model. An {kind} trains on by partial_fit.")
    cells, roles = read_labelled(saved, data, reading, target or (), weight)
    splitting = Splitting(test_size, None, seed)
    result = workflow.update(saved, cells, roles, splitting, calibrate_only, time_limit)
    is_worse = result.scored.evaluation.comparison["against"] == "worse"
    if is_worse and Path(output).exists() and Path(output).samefile(model):
        output = unused_name(output, "worse")
        console.warn(f"The update scores worse, so it goes to {output}, and {model} stays.")
    results.show(result, json, report, output, model, data, rival_file=model)
