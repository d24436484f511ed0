"""`briskmlp trace`: its flags. `trace_run` does the work."""

from typing import Annotated, Literal

import typer

from . import console, flags
from .flags import NetworkFlags, misuse, option
from .outputs import check_outputs

_BUILT_IN = ("xor", "spiral", "sine")


def trace(
    data: Annotated[
        str,
        typer.Argument(
            metavar="xor|spiral|sine|DATA", help="A built-in problem, or a file and its --target."
        ),
    ],
    output: Annotated[str, option("--output", "FILE.html", "The page to write.", "-o")],
    target: Annotated[
        str | None, option("--target", "COL", "The column to predict, by name or 1-based position.")
    ] = None,
    steps: Annotated[
        int,
        option("--steps", "N", "Updates to step through; the first 4 by default.", min=1, max=1000),
    ] = 4,
    task: Annotated[
        Literal["classification", "regression"] | None,
        option("--task", "TASK", "classification or regression; by default, as the target suits."),
    ] = None,
    drop: Annotated[list[str] | None, option("--drop", "A,B", "Columns to leave out.")] = None,
    categorical: Annotated[
        list[str] | None, option("--categorical", "A,B", "Columns to read as categories.")
    ] = None,
    numeric: Annotated[
        list[str] | None, option("--numeric", "A,B", "Columns to read as numbers.")
    ] = None,
    seed: flags.Seed = 0,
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
) -> None:
    """Write a page that steps through back-propagation, and plays the epochs.

    The page is one file and works offline. Unless the flags say otherwise, a small tanh network
    learns by plain gradient descent, one row at a time.

    \b
    Examples:
      briskmlp trace xor -o xor.html
      briskmlp trace spiral --hidden 6,4 --activation relu --solver adam -o spiral.html
      briskmlp trace sine --hidden 3 --steps 10 -o sine.html
      briskmlp trace penguins.csv --target species -o penguins.html
    """
    parameters = NetworkFlags(
        hidden, activation, loss, solver, learning_rate, batch_size, epochs
    ).parameters()
    if target is None and data.lower() not in _BUILT_IN:
        misuse("--target", f"a file needs it. The built-in problems are {', '.join(_BUILT_IN)}.")
    if target is None and (task or drop or categorical or numeric):
        misuse("--target", "--task, --drop, --categorical and --numeric are for a file.")
    reading = flags.read_options(sep, decimal, encoding, na_values, header, sheet, day_first)

    from .._explain.problems import BUILT_IN
    from .._workflow.inputs import ColumnFlags
    from .._workflow.trace_problem import problem_of
    from . import trace_run

    check_outputs({"-o": output}, None if target is None else data)
    if target is None:
        problem = BUILT_IN[data.lower()]()
    else:
        columns = ColumnFlags(drop or (), categorical or (), numeric or ())
        problem = problem_of(data, reading, target, task, columns, seed, console)
    trace_run.write_page(problem, parameters, steps, seed, output)
