"""Checking the files that a verb is to write, before it does any work."""

import os
from collections.abc import Mapping
from pathlib import Path

from .._atomic import check_writable
from .._errors import InputError


def check_outputs(outputs: Mapping[str, str | None], *inputs: str | None) -> None:
    """Each output, by its flag, can be written and would replace no input or other output."""
    taken = {os.path.realpath(name): "an input" for name in inputs if name and name != "-"}
    for flag, name in outputs.items():
        if name is None:
            continue
        if name == "-":
            raise InputError(f"{flag} needs the name of a file, not standard output.")
        check_writable(name, flag)
        place = os.path.realpath(name)
        if place in taken and (Path(place).is_file() or not Path(place).exists()):
            raise InputError(f"{flag}: {name} is also {taken[place]}. Choose another name.")
        taken[place] = f"the file of {flag}"
