"""What `briskmlp inspect` says of a table."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from .._evaluation.gaps import missing_count
from .._files import ReadOptions
from .._messages import counted
from . import console, inputs

_WIDEST_NAME = 48


def describe_table(
    source: str, reading: ReadOptions, drop: list[str], categorical: list[str], numeric: list[str]
) -> tuple[dict[str, Any], str]:
    """As plain data, and as text."""
    table = inputs.read(source, reading)
    frame = table.frame
    overrides = inputs.Overrides.of(frame.columns, drop, categorical, numeric)
    columns = [
        {
            "name": column.name,
            "kind": column.kind,
            "missing": missing_count(frame, column),
            "reason": column.reason,
        }
        for column in overrides.infer(table, frame)
    ]
    notes = [note.text for note in table.notes]
    size = f"{counted(frame.height, 'row')} and {counted(frame.width, 'column')}"
    rows = [
        (str(place), *(f"{value:,}" if isinstance(value, int) else value for value in c.values()))
        for place, c in enumerate(columns, 1)
    ]
    lines = [
        f"{inputs.source_name(source)}: {size}.",
        *(note.text for note in table.notes if not note.warning),
        "",
        aligned([("#", "column", "kind", "missing", "reason"), *rows]),
    ]
    return {"rows": frame.height, "columns": columns, "notes": notes}, "\n".join(lines)


def aligned(rows: Sequence[Sequence[Any]]) -> str:
    """Columns padded by their width on a terminal. The last is left as it is."""
    cells = [[console.inert(str(cell)).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), _WIDEST_NAME) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int) -> str:
        return (
            set_cell_size(cell, width)
            if cell_len(cell) <= width
            else set_cell_size(cell, width - 1) + "…"
        )

    return "\n".join("  ".join([*map(padded, row[:-1], widths), row[-1]]).rstrip() for row in cells)
