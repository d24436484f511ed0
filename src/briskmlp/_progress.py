"""The progress bar of `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(shown: bool, label: str) -> Iterator[Callable[[float], None]]:
    """Show a bar on standard error or in the cell, and yield a function of the share done."""
    if not shown:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    if console.is_jupyter:
        yield _notebook_bar(label)
        return
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0)
        yield lambda share: progress.update(task, completed=share)


def _notebook_bar(label: str) -> Callable[[float], None]:
    """IPython's bar, as Rich's needs ipywidgets. It is redrawn only when the percentage changes."""
    from IPython.display import ProgressBar

    class Labelled(ProgressBar):
        def _repr_html_(self) -> str:
            return f"{label} {super()._repr_html_()} {self.progress}%"

    def report(share: float) -> None:
        if (percent := round(100 * share)) != bar.progress:
            bar.progress = percent

    bar = Labelled(100)
    bar.display()
    return report
