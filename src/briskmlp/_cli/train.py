"""`briskmlp train`: its flags, and those that cannot go together."""

import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal

from .. import _console as console
from .._atomic import check_outputs
from . import flags
from .flags import misuse, option

_RIVALS = [("test", "test_size"), ("test", "cv"), ("test_size", "cv")]
_RIVALS += [("stream", "scheduler"), ("cv", "stream"), ("cv", "scheduler")]
_PLAIN = ("hidden", "activation", "solver", "learning_rate", "batch_size", "epochs")
_FOR_ENSEMBLES = ("preset", "intervals", "monotone", "distill")
_NOT_FOR_LBFGS = ("learning_rate", "batch_size", "stream", "scheduler", "checkpoint")
# The flags that are parameters of the estimators, under the same names.
_PARAMETERS = [*_PLAIN[1:], "loss", "tweedie_power", "class_weight", "intervals", "precision"]
_PARAMETERS += ["time_limit", "background_rows"]
_DIRECTION = re.compile(r"(.+?)=\s*([+-]?1|0)\s*(?:,|$)")


@flags.reads_a_file
def train(
    data: flags.Data,
    target: Annotated[
        list[str], option("--target", "A,B", "The columns to predict, by name or 1-based position.")
    ],
    output: Annotated[str | None, option("--output", "MODEL", "Save the model.", "-o")] = None,
    report: flags.Report = None,
    task: flags.Task = None,
    drop: flags.Drop = None,
    categorical: flags.Categorical = None,
    numeric: flags.Numeric = None,
    text: flags.Text = None,
    weight: Annotated[
        str | None, option("--weight", "COL", "How much each row counts, in fit and in scores.")
    ] = None,
    class_weight: Annotated[
        Literal["balanced"] | None,
        option("--class-weight", "balanced", "Make rare classes count as much as common ones."),
    ] = None,
    positive: flags.Positive = None,
    threshold: flags.Threshold = None,
    monotone: Annotated[
        list[str] | None,
        option(
            "--monotone",
            "COL=1|-1",
            "The prediction never falls (1), or never rises (-1), as COL rises.",
        ),
    ] = None,
    intervals: Annotated[
        bool, option("--intervals", None, "Also fit what predict --interval and --quantiles need.")
    ] = False,
    loss: Annotated[
        str | None,
        option(
            "--loss",
            "NAME",
            "log_loss for classes. For numbers squared_error, absolute_error or huber, and for "
            "counts and amounts poisson, tweedie or gamma. It implies the task.",
        ),
    ] = None,
    tweedie_power: Annotated[
        float | None,
        option(
            "--tweedie-power",
            "P",
            "With --loss tweedie; 1.5 by default.",
            callback=flags.between(1, 2, "a number between 1 and 2"),
        ),
    ] = None,
    distill: Annotated[
        bool,
        option("--distill", None, "Score and save one small network that learns the ensemble."),
    ] = False,
    background_rows: Annotated[
        int | None,
        option(
            "--background-rows",
            "N",
            "Averaged rows that the model keeps for --reasons; 100 by default.",
            min=0,
            max=500,
        ),
    ] = None,
    test: Annotated[str | None, option("--test", "FILE", "Score on this file.")] = None,
    test_size: flags.TestSize = None,
    cv: Annotated[
        int | None, option("--cv", "K", "Score by K-fold cross-validation.", min=2)
    ] = None,
    group: Annotated[
        str | None, option("--group", "COL", "Predict for new groups: hold out whole ones.")
    ] = None,
    time: Annotated[
        str | None,
        option(
            "--time", "COL", "Predict later rows: score on the latest, and save a refit on all."
        ),
    ] = None,
    refit: Annotated[
        bool, option("--refit", None, "After scoring, train again on all rows and save that.")
    ] = False,
    preset: Annotated[
        Literal["fast", "default", "best"] | None,
        option("--preset", "NAME", "How much computing to spend: fast, default or best."),
    ] = None,
    time_limit: flags.TimeLimit = None,
    precision: Annotated[
        Literal["float32", "bfloat16"] | None,
        option("--precision", "NAME", "float32, or bfloat16, which some CPUs train faster in."),
    ] = None,
    seed: flags.Seed = 0,
    threads: flags.Threads = None,
    stream: Annotated[
        bool, option("--stream", None, "Train from the disk, on more rows than memory holds.")
    ] = False,
    scheduler: Annotated[
        str | None,
        option("--scheduler", "ADDRESS", "Train on this Dask cluster, whose workers read DATA."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        option("--checkpoint", "DIR", "Save as it goes, and resume from there."),
    ] = None,
    hidden: flags.Hidden = None,
    activation: flags.Activation = None,
    solver: flags.Solver = None,
    learning_rate: flags.LearningRate = None,
    batch_size: flags.BatchSize = None,
    epochs: flags.Epochs = None,
    reading: flags.ReadOptions = flags.DETECTED,
    json: flags.Json = False,
) -> None:
    """Train a model and score it on rows that it has not seen.

    The scores stand beside those of a constant and of a linear or logistic model. Ctrl-C saves
    the best model so far, beside any file that -o names.

    \b
    Examples:
      briskmlp train penguins.csv --target species
      briskmlp train customers.xlsx --target churn --drop id -o churn.mlp --report churn.html
      briskmlp train sales.csv --target units --time date -o sales.mlp
      briskmlp train visits.csv --target outcome --group patient --cv 5 --json
      briskmlp train energy.csv --target heating,cooling -o energy.mlp
      briskmlp train concrete.csv --target 9 --hidden 8,4 --activation tanh --epochs 500
      briskmlp train claims.csv --target rate --weight exposure --loss poisson -o claims.mlp
      briskmlp train loans.csv --target default --monotone income=-1 --threshold 30% -o risk.mlp
      briskmlp train logs/ --target clicked --stream --checkpoint run -o clicks.mlp
    """
    given = {name: v for name, v in locals().items() if v is not None and v is not False}
    plain = [_flag(name) for name in _PLAIN if name in given]
    _refuse_conflicts(given, plain)
    parameters = {name: given[name] for name in _PARAMETERS if name in given} | {
        "preset": preset or ("plain" if plain else "default"),
        "hidden_layer_sizes": None if hidden is None else flags.hidden_widths(hidden),
        "n_jobs": threads,
        "random_state": seed,
        "verbose": console.is_watching(),
        "na_values": list(reading.na_values) or None,
        "decimal": reading.decimal,
        "day_first": reading.day_first,
    }
    settled, directions = _task_of(loss, task, bool(plain)), _directions(monotone or ())
    check_outputs({"-o": output, "--report": report}, data, test)
    if plain:
        console.note(f"{plain[0]} asks for one plain network, in place of the ensemble.")
    from .._workflow import train as workflow
    from .._workflow.inputs import ColumnFlags
    from .._workflow.scoring import Splitting
    from . import results

    values: Any = given | {
        "task": settled,
        "implying_loss": loss if settled != task else None,
        "columns": ColumnFlags(drop or (), categorical or (), numeric or (), text or ()),
        "parameters": parameters,
        "directions": directions,
        "splitting": Splitting(test_size, cv, seed),
        "refit": refit or bool(output and (cv or (time and not test))),
        "distill": distill,
    }
    request = workflow.Request(*(values.get(field.name) for field in fields(workflow.Request)))
    results.show(
        workflow.train(request), json, report, output, data, test, checkpoint, test_file=test
    )


def _directions(lists: Sequence[str]) -> list[tuple[str, int]]:
    """Parse "income=-1,age=1". A name may hold commas and equals signs."""
    found = []
    for listed in lists:
        if not listed.strip() or _DIRECTION.sub("", listed).strip():
            misuse("--monotone", f"give COL=1 or COL=-1, as in income=-1,age=1, not {listed!r}.")
        found += [(name, int(sign)) for name, sign in _DIRECTION.findall(listed)]
    return found


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _task_of(loss: str | None, task: Any, is_plain: bool) -> Any:
    """A loss implies the task, but one that suits both leaves it open for a plain network."""
    if loss is None:
        return task
    from .._model.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES

    known = [*dict.fromkeys([*CLASSIFICATION_LOSSES, *REGRESSION_LOSSES])]
    if loss not in known:
        misuse("--loss", f"give one of {', '.join(known)}, not {loss!r}.")
    if loss in CLASSIFICATION_LOSSES and loss in REGRESSION_LOSSES and (task or is_plain):
        return task
    implied = "regression" if loss in REGRESSION_LOSSES else "classification"
    if task not in (None, implied):
        misuse("--loss", f"{loss} is not for {task}.")
    return implied


def _refuse_conflicts(given: dict[str, Any], plain: list[str]) -> None:
    """Refuse flags that cannot go together. `plain` are those that ask for one plain network."""
    for first, second in _RIVALS:
        if first in given and second in given:
            misuse(_flag(first), f"it cannot go with {_flag(second)}. Choose one.")
    for name in (name for name in _FOR_ENSEMBLES if plain and name in given):
        misuse(_flag(name), f"it cannot go with {plain[0]}, which asks for one plain network.")
    for name in (name for name in _NOT_FOR_LBFGS if name in given):
        if given.get("solver") == "lbfgs":
            misuse(_flag(name), "it cannot go with --solver lbfgs, which takes all rows at once.")
    if "tweedie_power" in given and given.get("loss") != "tweedie":
        misuse("--tweedie-power", "it needs --loss tweedie.")
    if given["data"] == given.get("test") == "-":
        misuse("--test", "standard input is already taken by DATA.")
    if given["data"] == "-" and "scheduler" in given:
        misuse("--scheduler", "the workers cannot read standard input. Name files that they see.")
