"""`briskmlp trace`: its flags. `trace_run` does the work."""

from typing import Annotated, Literal

import typer

from .._atomic import check_outputs
from . import flags
from .flags import misuse, option

_BUILT_IN = ("xor", "spiral", "sine")
_MOST_DECAY = 2


@flags.reads_a_file
def trace(
    data: Annotated[
        str,
        typer.Argument(
            metavar="xor|spiral|sine|DATA",
            help="A built-in problem, a file and its --target, or a page written earlier.",
        ),
    ],
    output: Annotated[str, option("--output", "FILE.html", "The page to write.", "-o")],
    target: Annotated[
        str | None, option("--target", "COL", "The column to predict, by name or 1-based position.")
    ] = None,
    steps: Annotated[
        int, option("--steps", "N", "Open at update N; the page steps through any.", min=1)
    ] = 1,
    task: flags.Task = None,
    drop: flags.Drop = None,
    categorical: flags.Categorical = None,
    numeric: flags.Numeric = None,
    seed: flags.Seed = 0,
    hidden: Annotated[
        str | None, option("--hidden", "8,4", "The hidden layers' widths; 0 for none.")
    ] = None,
    activation: flags.Activation = None,
    output_activation: Annotated[
        Literal["logistic", "softmax"] | None,
        option("--output-activation", "NAME", "For classes: logistic or softmax."),
    ] = None,
    loss: Annotated[
        Literal["log_loss", "squared_error", "absolute_error", "huber"] | None,
        option("--loss", "NAME", "log_loss, squared_error, absolute_error or huber."),
    ] = None,
    solver: Annotated[
        Literal["sgd", "momentum", "nesterov", "adam", "lbfgs"] | None,
        option("--solver", "NAME", "sgd, momentum, nesterov, adam or lbfgs."),
    ] = None,
    learning_rate: flags.LearningRate = None,
    decay: Annotated[
        float | None, option("--decay", "P", "Divide the rate by (1 + epoch)^P; 0 by default.")
    ] = None,
    batch_size: flags.BatchSize = None,
    epochs: flags.Epochs = None,
    point: Annotated[
        list[str] | None,
        option("--point", "X1,X2,Y", "Add a row: its inputs, as the network sees them, and y."),
    ] = None,
    reading: flags.ReadOptions = flags.DETECTED,
) -> None:
    """Write a page in which a network trains, and any update can be followed by hand.

    The page is one file and works offline. The flags set how it starts, and its reader can change
    them. By default a small tanh network learns by plain gradient descent, one row at a time.

    \b
    Examples:
      briskmlp trace xor -o xor.html
      briskmlp trace spiral --activation relu --solver adam --batch-size 20 -o spiral.html
      briskmlp trace sine --hidden 3 --solver momentum -o sine.html
      briskmlp trace penguins.csv --target species -o penguins.html
    """
    changes = {
        "hidden": None if hidden is None else flags.hidden_widths(hidden),
        "activation": activation,
        "output_activation": output_activation,
        "loss": loss,
        "solver": solver,
        "learning_rate": learning_rate,
        "decay": decay,
        "batch_size": batch_size,
        "epochs": epochs,
        "seed": seed,
    }
    if not 0 <= (decay or 0) <= _MOST_DECAY:
        misuse("--decay", f"give a number from 0 to {_MOST_DECAY}, not {decay:g}.")
    is_page = data.lower().endswith((".html", ".htm"))
    if target is None and not is_page and data.lower() not in _BUILT_IN:
        misuse("--target", f"a file needs it. The built-in problems are {', '.join(_BUILT_IN)}.")
    if target is None and (task or drop or categorical or numeric):
        misuse("--target", "--task, --drop, --categorical and --numeric are for a file.")
    options = {
        "task": task,
        "drop": drop or None,
        "categorical": categorical or None,
        "numeric": numeric or None,
        **vars(reading),
        "na_values": list(reading.na_values) or None,
    }

    from .._workflow.trace_problem import problem_of
    from . import trace_run

    check_outputs({"-o": output}, data if is_page or target is not None else None)
    problem = problem_of(data, target, **({} if target is None else options))
    settings = problem.settings.changed(**{k: v for k, v in changes.items() if v is not None})
    trace_run.write_page(problem, settings, point or [], steps, output)
