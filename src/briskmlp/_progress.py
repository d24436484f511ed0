"""The progress bar of `verbose=True`."""

import html
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REDRAW_SECONDS = 0.2  # in a notebook, where each drawing is a message to the browser


@contextmanager
def progress_bar(shown: bool, label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar goes to standard error, or the cell."""
    if not shown:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    if console.is_jupyter:
        bar = _NotebookBar(label)
        try:
            yield bar.report
        finally:
            bar.draw()
        return
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0)
        yield lambda share: progress.update(task, completed=share)


class _NotebookBar:
    """One output that is redrawn in place. Rich's needs ipywidgets, which not every kernel has."""

    def __init__(self, label: str) -> None:
        from IPython.display import display

        self._label, self._share = label, 0.0
        self._started = self._drawn = time.monotonic()
        self._output = display(self._forms(), raw=True, display_id=True)

    def report(self, share: float) -> None:
        self._share = share
        if time.monotonic() - self._drawn >= _REDRAW_SECONDS:
            self.draw()

    def draw(self) -> None:
        self._drawn = time.monotonic()
        self._output.update(self._forms(), raw=True)

    def _forms(self) -> dict[str, str]:
        state = f"{self._share:.0%}, {self._drawn - self._started:.0f} s"
        bar = f'<progress value="{self._share:.3f}" style="vertical-align: middle"></progress>'
        return {
            "text/plain": f"{self._label} {state}",
            "text/html": f"<label>{html.escape(self._label)} {bar} {state}</label>",
        }
