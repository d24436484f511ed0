"""The flags that several verbs share."""

import functools
import inspect
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, NoReturn

import typer

from .._errors import InputError
from .._files.options import ReadOptions


def option(name: str, metavar: str | None, text: str, *aliases: str, **settings: Any) -> Any:
    return typer.Option(*aliases, name, metavar=metavar, help=text, show_default=False, **settings)


def misuse(flag: str, message: str) -> NoReturn:
    """End with the usage line and exit code 2."""
    raise typer.BadParameter(message, param_hint=flag)


def between(low: float, high: float, wanted: str) -> Callable[[float | None], float | None]:
    """A callback that accepts what lies strictly between two numbers, which NaN does not."""

    def check(value: float | None) -> float | None:
        if value is not None and not low < value < high:
            raise typer.BadParameter(f"give {wanted}, not {value:g}.")
        return value

    return check


def probability(text: str) -> float:
    """From 0.3, 0,3 or 30%."""
    number = text.strip().replace(",", ".")
    try:
        value = float(number[:-1].strip() + "e-2" if number.endswith("%") else number)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise typer.BadParameter(f"give a probability from 0 to 1, or from 0% to 100%, not {text}.")
    return value


def quantile_levels(lists: list[str] | None) -> list[float]:
    """The levels in lists such as "0.1,0.9"."""
    text = ",".join(lists or ())
    with suppress(ValueError):
        levels = [float(level) for level in text.split(",")] if lists else []
        if all(0 < level < 1 for level in levels):
            return levels
    misuse("--quantiles", f"give levels between 0 and 1, such as 0.1,0.9, not {text!r}.")


def _limit_libraries(threads: int | None) -> int | None:
    """Polars and BLAS size their pools as they load, which is after the flags are read."""
    if threads is not None and "polars" not in sys.modules:
        for name in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ[name] = str(min(threads, os.cpu_count() or threads))
    return threads


above_zero = between(0, math.inf, "a number above 0")

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Parquet, Arrow, Excel, ARFF or JSON file, a folder of them, or - for "
        "standard input.",
    ),
]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A model that train saved.")]
Json = Annotated[bool, option("--json", None, "Print the result as JSON.")]
Seed = Annotated[
    int, option("--seed", "N", "Seed of all that is random; 0 by default.", min=0, max=2**32 - 1)
]
Threads = Annotated[
    int | None, option("--threads", "N", "Most threads to use.", min=1, callback=_limit_libraries)
]
Report = Annotated[str | None, option("--report", "FILE.html", "Write a report.")]
Positive = Annotated[
    str | None, option("--positive", "LABEL", "Of two classes, the one that is looked for.")
]
TrueValues = Annotated[
    list[str] | None,
    option("--target", "A,B", "The columns of true values, if not as in training."),
]
Weights = Annotated[
    str | None, option("--weight", "COL", "The column of weights, if not as in training.")
]
TestSize = Annotated[
    float | None,
    option(
        "--test-size",
        "SHARE",
        "Share of the rows to hold out for scoring; 0.2 by default.",
        callback=between(0, 1, "a share between 0 and 1"),
    ),
]
TimeLimit = Annotated[
    float | None, option("--time-limit", "S", "Seconds for all the training.", callback=above_zero)
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    option("--task", "TASK", "classification or regression; by default, as the target suits."),
]
Drop = Annotated[list[str] | None, option("--drop", "A,B", "Columns to leave out.")]
Categorical = Annotated[
    list[str] | None, option("--categorical", "A,B", "Columns to read as categories.")
]
Numeric = Annotated[list[str] | None, option("--numeric", "A,B", "Columns to read as numbers.")]

Text = Annotated[list[str] | None, option("--text", "A,B", "Columns to read as free text.")]
Threshold = Annotated[
    float | None,
    option(
        "--threshold",
        "P",
        "Predict the positive class from this probability upwards, as in 0.3 or 30%.",
        parser=probability,
    ),
]

DETECTED = ReadOptions()
_READING_FLAGS = {
    "sep": (str, option("--sep", "CHAR", "Separator: a character, tab or whitespace.")),
    "decimal": (str, option("--decimal", "CHAR", "Decimal mark: . or ,")),
    "encoding": (str, option("--encoding", "NAME", "Text encoding, such as cp1252.")),
    "na_values": (list[str], option("--na-values", "A,B", "More values that mean missing.")),
    "header": (bool, option("--header/--no-header", None, "Whether the first row holds names.")),
    "skip_rows": (int, option("--skip-rows", "N", "Rows above the table, blank ones included.")),
    "skip_footer": (int, option("--skip-footer", "N", "Rows below the table; 0 keeps totals.")),
    "sheet": (str, option("--sheet", "NAME", "Worksheet, by name or position.")),
    "day_first": (bool, option("--day-first/--month-first", None, "How to read 03/04/2024.")),
}


def reads_a_file(verb: Callable[..., None]) -> Callable[..., None]:
    """Give a verb the flags for reading a file, in place of its parameter `reading`."""

    @functools.wraps(verb)
    def command(**values: Any) -> None:
        given: Any = {name: values.pop(name, None) for name in _READING_FLAGS}
        markers = [marker for listed in given["na_values"] or () for marker in listed.split(",")]
        try:
            reading = ReadOptions(**given | {"na_values": markers})
        except InputError as error:
            raise typer.BadParameter(str(error)) from None
        verb(**values, reading=reading)

    signature = inspect.signature(verb)
    parameters, at = list(signature.parameters.values()), [*signature.parameters].index("reading")
    parameters[at : at + 1] = [
        parameters[at].replace(name=name, default=None, annotation=Annotated[kind | None, flag])
        for name, (kind, flag) in _READING_FLAGS.items()
    ]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


# One plain network
Hidden = Annotated[
    str | None, option("--hidden", "8,4", "Plain network: its hidden layers' widths; 0 for none.")
]
Activation = Annotated[
    Literal["relu", "tanh", "logistic", "identity", "leaky_relu", "gelu", "silu"] | None,
    option(
        "--activation",
        "NAME",
        "Plain network: relu, tanh, logistic, identity, leaky_relu, gelu or silu.",
    ),
]
Solver = Annotated[
    Literal["adam", "sgd", "lbfgs"] | None,
    option("--solver", "NAME", "Plain network: adam, sgd or lbfgs."),
]
LearningRate = Annotated[
    float | None,
    option("--learning-rate", "RATE", "Plain network: step size.", callback=above_zero),
]
BatchSize = Annotated[int | None, option("--batch-size", "N", "Plain network: rows a step.", min=1)]
Epochs = Annotated[
    int | None, option("--epochs", "N", "Plain network: passes over the rows.", min=1)
]


def hidden_widths(text: str) -> tuple[int, ...]:
    """The widths in "8,4". No hidden layer is "0", "none" or nothing."""
    if text.strip().lower() in ("", "0", "none"):
        return ()
    parts = [part.strip() for part in text.strip(" ,").split(",")]
    if not all(part.isdecimal() and len(part) < 16 and int(part) > 0 for part in parts):
        misuse("--hidden", f"give whole numbers above 0, such as 8,4, not {text!r}.")
    return tuple(map(int, parts))


def check_loss(loss: str | None, classifies: bool) -> None:
    from .._model.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES

    suited = CLASSIFICATION_LOSSES if classifies else REGRESSION_LOSSES
    if loss not in (None, *suited):
        task = "classification" if classifies else "regression"
        raise InputError(f"--loss {loss} is not for {task}. Use one of {', '.join(suited)}.")
