"""`briskmlp train`: its flags, and the estimator that they ask for."""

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
    weight: Annotated[
        str | None, option("--weight", "COL", "How much each row counts, in fit and in scores.")
    ] = None,
    class_weight: Annotated[
        Literal["balanced"] | None,
        option("--class-weight", "balanced", "Make rare classes count as much as common ones."),
    ] = None,
    positive: flags.Positive = None,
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
    loss: flags.Loss = None,
    solver: flags.Solver = None,
    learning_rate: flags.LearningRate = None,
    batch_size: flags.BatchSize = None,
    epochs: flags.Epochs = None,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    na_values: flags.NaValues = None,
    header: flags.Header = None,
    sheet: flags.Sheet = None,
    day_first: flags.DayFirst = None,
    json: flags.Json = False,
) -> None:
    """Train a model and score it on rows that it has not seen.

    The scores stand beside those of a constant and of a linear or logistic model. Ctrl-C saves
    the best model so far.

    \b
    Examples:
      briskmlp train penguins.csv --target species
      briskmlp train customers.xlsx --target churn --drop id -o churn.mlp --report churn.html
      briskmlp train sales.csv --target units --time date --refit -o sales.mlp
      briskmlp train visits.csv --target outcome --group patient --cv 5 --json
      briskmlp train concrete.csv --target 9 --hidden 8,4 --activation tanh --epochs 500
      briskmlp train logs/ --target clicked --stream --checkpoint run -o clicks.mlp
    """
    network = NetworkFlags(hidden, activation, loss, solver, learning_rate, batch_size, epochs)
    _refuse_conflicts(locals(), network.given())
    parameters = network.parameters() | {
        "preset": preset or ("plain" if network.given() else "default"),
        "time_limit": time_limit,
        "class_weight": class_weight,
        "clip": not (time or network.given()),  # the future may lie outside the range of the past
        "n_jobs": threads,
        "random_state": seed,
        "verbose": console.is_watching(),
    }
    reading = flags.read_options(sep, decimal, encoding, na_values, header, sheet, day_first)
    parameters |= {
        "na_values": list(reading.na_values) or None,
        "decimal": decimal,
        "day_first": day_first,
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
        task=task,
        columns=ColumnFlags(drop or (), categorical or (), numeric or ()),
        weight=weight,
        group=group,
        time=time,
        estimator=partial(_estimator, parameters),
        test=test,
        splitting=Splitting(test_size, cv, seed),
        positive=positive,
        refit=refit or bool(cv and output),
        output=output,
        stream=stream,
        scheduler=scheduler,
        checkpoint=checkpoint,
        threads=threads,
    )
    scored, name, cells = workflow.train(request, console)
    results.show(scored, name, cells, results.kept_model(scored, output), json, report)


def _estimator(parameters: dict[str, Any], classifies: bool, **columns: Any) -> Any:
    from .._estimators.tabular.classifier import TabularClassifier
    from .._estimators.tabular.regressor import TabularRegressor

    parameters = parameters | columns
    flags.check_loss(parameters.get("loss"), classifies)
    if classifies:
        del parameters["clip"]
        return TabularClassifier(**parameters)
    if parameters.pop("class_weight"):
        raise InputError("--class-weight needs classes, but this is regression. Leave it out.")
    return TabularRegressor(**parameters)


def _refuse_conflicts(values: dict[str, Any], plain: list[str]) -> None:
    """`values` are the verb's arguments, and `plain` the flags that ask for one plain network."""
    given = {
        "--" + n.replace("_", "-") for n, v in values.items() if v is not None and v is not False
    }
    for first, second in _RIVALS:
        if {first, second} <= given:
            misuse(first, f"it cannot go with {second}. Choose one.")
    if "--preset" in given and plain:
        misuse("--preset", f"it cannot go with {plain[0]}, which asks for one plain network.")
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
