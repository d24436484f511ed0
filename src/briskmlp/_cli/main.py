"""The `briskmlp` command: its verbs, and how a failure becomes a message and an exit code."""

import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .. import _console as console
from .._errors import InputError, MissingExtraError
from .._version import __version__
from .compile import compile_kernels
from .draw import draw
from .drift import drift
from .evaluate import evaluate
from .export import export
from .inspect import inspect
from .predict import predict
from .trace import trace
from .train import train
from .update import update

BAD_INPUT, INTERRUPTED = 1, 130


class _Verb(TyperCommand):
    """A command that refuses a second value for a flag, where Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flag: Any
        for flag, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            is_switch = getattr(flag, "is_flag", False) and not flag.secondary_opts
            if count > 1 and not (flag.multiple or is_switch):
                names = "/".join([*flag.opts, *flag.secondary_opts])
                ctx.fail(f"{names} takes one value, and was given {count} times. Keep one.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    name="briskmlp",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts sooner, and its examples can be pasted
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        # Without a default, Typer loads pydantic to check the absent flag, which doubles the
        # time of `briskmlp train --help`.
        "default_map": {"help": False},
    },
)
for verb in (train, predict, evaluate, update, drift, inspect, export, draw, trace):
    app.command(cls=_Verb)(verb)
app.command("compile", cls=_Verb)(compile_kernels)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"briskmlp {__version__}")
        raise typer.Exit


@app.callback()
def _briskmlp(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train a neural network on a table, see how good it is, and put it to use.

    \b
    Examples:
      briskmlp inspect customers.csv
      briskmlp train customers.csv --target churn -o churn.mlp --report churn.html
      briskmlp predict churn.mlp new.csv --proba --keep id -o scored.csv
      briskmlp export churn.mlp -o churn.onnx --check new.csv

    Exit codes: 0 for success, 1 for bad input or drift under --strict, 2 for a wrong command, 130
    for Ctrl-C.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    with console.opened(), _termination_as_interrupt() as signals:
        try:
            try:  # globs are ours to expand
                app(args=arguments, prog_name="briskmlp", windows_expand_args=False)
            finally:
                sys.stdout.flush()
        except (SystemExit, KeyboardInterrupt) as stop:
            return 128 + signals[0] if signals else int(getattr(stop, "code", INTERRUPTED) or 0)
        except BrokenPipeError:  # the reader has left, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return BAD_INPUT
        except BaseException as error:  # a panic inside Polars is not an Exception
            if os.environ.get("BRISKMLP_TRACEBACK"):
                raise
            console.error(_explain(error))
            return BAD_INPUT
    return 0


@contextmanager
def _termination_as_interrupt() -> Iterator[list[int]]:
    """Treat SIGTERM as Ctrl-C, so that a stopped job keeps its work. Yields the signals caught."""
    caught: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        caught.append(number)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread can take signals
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, interrupt))
        yield caught


def _explain(error: BaseException) -> str:
    if isinstance(error, InputError | MissingExtraError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or train with --stream."
    return (
        f"{type(error).__name__}: {error}\n"
        "This is a fault in briskmlp. Set BRISKMLP_TRACEBACK=1 to see where it happened."
    )
