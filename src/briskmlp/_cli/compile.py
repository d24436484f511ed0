"""`briskmlp compile`."""

from .. import _console as console


def compile_kernels() -> None:
    """Compile every kernel for this CPU now, so that no later fit waits for one.

    \b
    Example, in a Dockerfile:
      RUN briskmlp compile
    """
    from .._engine.precompiling import compile_all

    with console.working("Compiling"):
        folder = compile_all()
    console.show(f"The kernels are compiled, in {folder}.")
