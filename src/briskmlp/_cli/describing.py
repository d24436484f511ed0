"""What `briskmlp inspect` says of a table."""

import warnings
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from .._files.reading import FileCells
from .._messages import counted, inert
from .._table.inference import infer_schema
from .._workflow import inputs

_WIDEST_NAME = 48


def describe_table(cells: FileCells, flags: inputs.ColumnFlags) -> tuple[dict[str, Any], str]:
    """As plain data, and as text."""
    raw = cells.raw
    with warnings.catch_warnings(record=True) as caught:
        schema = infer_schema(raw, **inputs.as_parameters(flags.resolved(raw.names)))
    inputs.warn_of_each(guesses := [str(warning.message) for warning in caught])
    missing, forms = inputs.missing_counts(raw, schema), inputs.notes_on(schema)
    columns = [
        {"name": c.name, "kind": c.kind, "missing": missing[c.name], "reason": c.reason}
        for c in schema.columns
    ]
    rows = [
        (str(place), *(f"{value:,}" if isinstance(value, int) else value for value in c.values()))
        for place, c in enumerate(columns, 1)
    ]
    lines = [
        f"{raw.source}: {counted(raw.height, 'row')} and {counted(len(raw.names), 'column')}.",
        *(note.text for note in cells.notes if not note.warning),
        *forms,
        "",
        aligned([("#", "column", "kind", "missing", "reason"), *rows]),
    ]
    notes = [*map(str, cells.notes), *forms, *guesses]
    return {"rows": raw.height, "columns": columns, "notes": notes}, "\n".join(lines)


def aligned(rows: Sequence[Sequence[Any]]) -> str:
    """Columns padded by their width on a terminal. The last is left as it is."""
    cells = [[inert(str(cell)).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), _WIDEST_NAME) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int) -> str:
        return (
            set_cell_size(cell, width)
            if cell_len(cell) <= width
            else set_cell_size(cell, width - 1) + "…"
        )

    return "\n".join("  ".join([*map(padded, row[:-1], widths), row[-1]]).rstrip() for row in cells)
