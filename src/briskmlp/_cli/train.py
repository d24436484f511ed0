"""`briskmlp train`: its flags. `training` does the work."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from . import flags
from .flags import NetworkFlags, misuse, option

if TYPE_CHECKING:
    from .._files import ReadOptions


@dataclass(frozen=True)
class Request:
    """What `train` was asked to do. None stands for a flag that was not given."""

    data: str
    target: str
    output: str | None
    report: str | None
    task: str | None
    drop: list[str]
    categorical: list[str]
    numeric: list[str]
    weight: str | None
    class_weight: str | None
    positive: str | None
    test: str | None
    test_size: float | None
    cv: int | None
    group: str | None
    time: str | None
    refit: bool
    preset: str | None
    time_limit: float | None
    seed: int
    threads: int | None
    stream: bool
    scheduler: str | None
    checkpoint: str | None
    network: NetworkFlags
    reading: "ReadOptions"
    json: bool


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
    request = Request(
        data=data,
        target=target,
        output=output,
        report=report,
        task=task,
        drop=drop or [],
        categorical=categorical or [],
        numeric=numeric or [],
        weight=weight,
        class_weight=class_weight,
        positive=positive,
        test=test,
        test_size=test_size,
        cv=cv,
        group=group,
        time=time,
        refit=refit,
        preset=preset,
        time_limit=time_limit,
        seed=seed,
        threads=threads,
        stream=stream,
        scheduler=scheduler,
        checkpoint=checkpoint,
        network=NetworkFlags(hidden, activation, loss, solver, learning_rate, batch_size, epochs),
        reading=flags.read_options(sep, decimal, encoding, na_values, header, sheet, day_first),
        json=json,
    )
    _refuse_conflicts(request)
    if stream or scheduler is not None:
        _refuse_what_needs_memory(request)
        from .large.training import run
    else:
        from .training import run

    run(request)


def _refuse_what_needs_memory(request: Request) -> None:
    mode = "--stream" if request.stream else "--scheduler"
    if request.stream and request.scheduler is not None:
        misuse("--stream", "it cannot go with --scheduler. Choose one.")
    if request.cv or request.refit:
        flag = "--cv" if request.cv else "--refit"
        misuse(flag, f"it cannot go with {mode}, which trains once. A small --test-size will do.")
    if plain := request.network.given():
        misuse(plain[0], f"it asks for one plain network, and {mode} trains a --preset.")
    if request.data == "-" and not request.stream:
        misuse("--scheduler", "the workers cannot read standard input. Name files that they see.")


def _refuse_conflicts(request: Request) -> None:
    rivals = [
        ("test", "test_size"),
        ("test", "cv"),
        ("test_size", "cv"),
        ("group", "time"),
    ]
    for pair in rivals:
        if all(getattr(request, name) is not None for name in pair):
            first, second = ("--" + name.replace("_", "-") for name in pair)
            misuse(first, f"it cannot go with {second}. Choose one.")
    if request.preset and (plain := request.network.given()):
        misuse("--preset", f"it cannot go with {plain[0]}, which asks for one plain network.")
    if request.checkpoint is not None and not request.stream and request.scheduler is None:
        misuse("--checkpoint", "it needs --stream or --scheduler.")
    if request.data == request.test == "-":
        misuse("--test", "standard input is already taken by DATA.")
    request.network.parameters()  # refuses a malformed --hidden before any file is read
