"""`briskmlp train`: its flags, and the estimator that they ask for."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from .._errors import InputError
from . import console, flags
from .flags import NetworkFlags, misuse, option
from .outputs import check_outputs

_RIVALS = (
    ("--test", "--test-size"),
    ("--test", "--cv"),
    ("--test-size", "--cv"),
    ("--group", "--time"),
    ("--stream", "--scheduler"),
)
_FOR_ENSEMBLES = {"--preset", "--intervals", "--monotone", "--distill"}
_DIRECTION = re.compile(r"(.+?)=\s*([+-]?1|0)\s*(?:,|$)")


@flags.reads_a_file
def train(
    data: flags.Data,
    target: Annotated[
        str, option("--target", "COL", "The column to predict, by name or 1-based position.")
    ],
    output: Annotated[str | None, option("--output", "MODEL", "Save the model.", "-o")] = None,
    report: flags.Report = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        option("--task", "TASK", "classification or regression; by default, as the target suits."),
    ] = None,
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
        Literal["log_loss", "squared_error", "absolute_error", "huber", "poisson", "tweedie"]
        | None,
        option(
            "--loss",
            "NAME",
            "log_loss for classes. For numbers squared_error, absolute_error or huber, and for "
            "counts and amounts poisson or tweedie. It implies the task.",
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
    test_size: Annotated[
        float | None,
        option(
            "--test-size",
            "SHARE",
            "Share of the rows to hold out for scoring; 0.2 by default.",
            callback=flags.between(0, 1, "a share between 0 and 1"),
        ),
    ] = None,
    cv: Annotated[
        int | None, option("--cv", "K", "Score by K-fold cross-validation.", min=2)
    ] = None,
    group: Annotated[
        str | None, option("--group", "COL", "Keep rows that share this value on one side.")
    ] = None,
    time: Annotated[
        str | None, option("--time", "COL", "Train on earlier rows and score on later ones.")
    ] = None,
    refit: Annotated[
        bool, option("--refit", None, "After scoring, train again on all rows and save that.")
    ] = False,
    preset: Annotated[
        Literal["fast", "default", "best"] | None,
        option("--preset", "NAME", "How much computing to spend: fast, default or best."),
    ] = None,
    time_limit: Annotated[
        float | None,
        option("--time-limit", "S", "Seconds for all the training.", callback=flags.above_zero),
    ] = None,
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
        option("--checkpoint", "DIR", "With either of those: save as it goes, and resume."),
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
      briskmlp train sales.csv --target units --time date --refit -o sales.mlp
      briskmlp train visits.csv --target outcome --group patient --cv 5 --json
      briskmlp train concrete.csv --target 9 --hidden 8,4 --activation tanh --epochs 500
      briskmlp train claims.csv --target rate --weight exposure --loss poisson -o claims.mlp
      briskmlp train loans.csv --target default --monotone income=-1 --threshold 30% -o risk.mlp
      briskmlp train logs/ --target clicked --stream --checkpoint run -o clicks.mlp
    """
    network = NetworkFlags(hidden, activation, loss, solver, learning_rate, batch_size, epochs)
    plain = [flag for flag in network.given() if flag != "--loss"]
    _refuse_conflicts(locals(), plain)
    settled = _task_of(loss, task, bool(plain))
    if plain:
        console.note(f"{plain[0]} asks for one plain network, in place of the ensemble.")
    optional = {
        "intervals": intervals or None,
        "tweedie_power": tweedie_power,
        "background_rows": background_rows,
        "precision": precision,
    }
    parameters = network.parameters() | {n: v for n, v in optional.items() if v is not None}
    parameters |= {
        "preset": preset or ("plain" if plain else "default"),
        "time_limit": time_limit,
        "class_weight": class_weight,
        "clip": not (time or plain),  # the future may lie outside the range of the past
        "n_jobs": threads,
        "random_state": seed,
        "verbose": console.is_watching(),
    }
    parameters |= {
        "na_values": list(reading.na_values) or None,
        "decimal": reading.decimal,
        "day_first": reading.day_first,
    }
    check_outputs({"-o": output, "--report": report}, data, test)
    from .._workflow import train as workflow
    from .._workflow.inputs import ColumnFlags
    from .._workflow.request import Request
    from .._workflow.scoring import Splitting
    from . import results

    request = Request(
        data=data,
        reading=reading,
        target=target,
        task=settled,
        implying_loss=loss if settled != task else None,
        columns=ColumnFlags(drop or (), categorical or (), numeric or (), text or ()),
        weight=weight,
        group=group,
        time=time,
        estimator=partial(_estimator, parameters),
        test=test,
        splitting=Splitting(test_size, cv, seed),
        positive=positive,
        threshold=threshold,
        monotone=_directions(monotone or ()),
        distill=distill,
        refit=refit or bool(cv and output),
        output=output,
        stream=stream,
        scheduler=scheduler,
        checkpoint=checkpoint,
        threads=threads,
    )
    results.show(workflow.train(request, console), json, report, output, data, test, checkpoint)


def _estimator(parameters: dict[str, Any], classifies: bool, **columns: Any) -> Any:
    from .._estimators.tabular.classifier import TabularClassifier
    from .._estimators.tabular.regressor import TabularRegressor

    parameters = parameters | columns
    if classifies:
        del parameters["clip"]
        if "intervals" in parameters:
            raise InputError(
                "--intervals is for regression, but this is classification. Leave it out, or pass "
                "--task regression."
            )
        return TabularClassifier(**parameters)
    if parameters.pop("class_weight"):
        raise InputError("--class-weight needs classes, but this is regression. Leave it out.")
    return TabularRegressor(**parameters)


def _directions(lists: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """From "income=-1,age=1". A name may hold commas and equals signs."""
    found = []
    for listed in lists:
        if not listed.strip() or _DIRECTION.sub("", listed).strip():
            misuse("--monotone", f"give COL=1 or COL=-1, as in income=-1,age=1, not {listed!r}.")
        found += [(name, int(sign)) for name, sign in _DIRECTION.findall(listed)]
    return tuple(found)


def _given(values: dict[str, Any]) -> set[str]:
    """The flags that were given, from the verb's arguments."""
    return {
        "--" + n.replace("_", "-") for n, v in values.items() if v is not None and v is not False
    }


def _task_of(loss: str | None, task: Any, is_plain: bool) -> Any:
    """A loss implies the task, except that one plain network can learn classes by squared error."""
    if loss is None or (loss == "squared_error" and is_plain):
        return task
    implied = "classification" if loss == "log_loss" else "regression"
    if task not in (None, implied):
        unless = ", unless --hidden asks for one plain network" * (loss == "squared_error")
        misuse("--loss", f"{loss} is not for {task}{unless}.")
    return implied


def _refuse_conflicts(values: dict[str, Any], plain: list[str]) -> None:
    """`values` are the verb's arguments, and `plain` the flags that ask for one plain network."""
    given = _given(values)
    for first, second in _RIVALS:
        if {first, second} <= given:
            misuse(first, f"it cannot go with {second}. Choose one.")
    for flag in sorted(given & _FOR_ENSEMBLES) if plain else ():
        misuse(flag, f"it cannot go with {plain[0]}, which asks for one plain network.")
    for flag in sorted(given & {"--learning-rate", "--batch-size"}):
        if values["solver"] == "lbfgs":
            misuse(flag, "it has no effect on --solver lbfgs, which finds its own steps.")
    if "--tweedie-power" in given and values["loss"] != "tweedie":
        misuse("--tweedie-power", "it needs --loss tweedie.")
    if values["data"] == values["test"] == "-":
        misuse("--test", "standard input is already taken by DATA.")
    mode = next((flag for flag in ("--stream", "--scheduler") if flag in given), None)
    if mode is None and "--checkpoint" in given:
        misuse("--checkpoint", "it needs --stream or --scheduler.")
    if mode is None:
        return
    for flag in sorted(given & {"--cv", "--refit"}):
        misuse(flag, f"it cannot go with {mode}, which trains once. A small --test-size will do.")
    if plain:
        misuse(plain[0], f"it asks for one plain network, and {mode} trains a --preset.")
    if values["data"] == "-" and mode == "--scheduler":
        misuse("--scheduler", "the workers cannot read standard input. Name files that they see.")
