"""Finding out before a long run whether its result can be written."""

import os
import tempfile
from pathlib import Path

from .._errors import InputError


def check_writable(path: str | os.PathLike[str], option: str) -> None:
    name, place = os.fspath(path), Path(path)
    try:
        if not name or name.endswith(("/", os.sep)) or place.is_dir():
            raise InputError(f"{option}: {name or '.'} is a folder. Name a file in it.")
        if place.exists() and not os.access(place, os.W_OK):
            raise InputError(f"{option}: {name} is read-only. Choose another name.")
        if place.exists() and not place.is_file():
            return  # a pipe or a device
        folder = place.resolve().parent
        if not folder.is_dir():
            raise InputError(
                f"{option}: cannot write {name}, as there is no folder {place.parent}."
            )
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{option}: cannot write {name}: {error.strerror}.") from None
