"""Writing a file so that a kill or a full disk leaves the old one whole, and nothing else."""

import errno
import itertools
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ._errors import InputError

# Age, unlike a lock or a process number, holds on shared disks and on every system.
_ABANDONED_SECONDS = 7 * 24 * 3600


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write, which takes the place of `path` if the block succeeds.

    Open the scratch path, and use neither its suffix nor its folder: it may have no name yet.
    """
    place = Path(path)
    if place.exists() and not (place.is_file() and place.stat().st_nlink):
        yield place  # a pipe, a device or another scratch file is written to, never replaced
        return
    target = place.resolve()  # through a link, so that the link survives
    _clear_abandoned(target.parent)
    named = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    with ExitStack() as stack:
        scratch = _unnamed_file(target.parent, stack) or named
        try:
            scratch.touch()
            stack.callback(named.unlink, missing_ok=True)
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            if scratch != named:  # with a descriptor Python calls linkat, which follows /proc
                stack.callback(os.close, folder := os.open(target.parent, os.O_PATH))
                os.link(scratch, named.name, dst_dir_fd=folder)
            named.replace(target)
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            if str(error.filename) == str(scratch) or (is_full and error.filename is None):
                raise OSError(error.errno, error.strerror, os.fspath(path)) from None
            raise


def check_writable(path: str | os.PathLike[str], option: str) -> None:
    """Refuse, before a long run, a path that its result could not be written to."""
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


def check_outputs(outputs: Mapping[str, str | None], *inputs: str | None) -> None:
    """Refuse outputs, given by flag, that cannot be written or would replace a file in use."""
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


def unused_name(path: str, tag: str) -> str:
    """Return `path` if no file is there, else the first free one of "m.TAG.mlp", "m.TAG-2.mlp"."""
    stem, suffix = Path(path).with_suffix(""), Path(path).suffix
    numbered = (f"{stem}.{tag}-{number}{suffix}" for number in itertools.count(2))
    names = itertools.chain([path, f"{stem}.{tag}{suffix}"], numbered)
    return next(name for name in names if not Path(name).is_file())


def _unnamed_file(folder: Path, stack: ExitStack) -> Path | None:
    """Create a file that vanishes with the process, where Linux and the file system allow it."""
    with suppress(OSError, AttributeError):
        descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
        stack.callback(os.close, descriptor)
        if (path := Path(f"/proc/self/fd/{descriptor}")).exists():
            return path
    return None


def _clear_abandoned(folder: Path) -> None:
    """Remove the named scratch files of killed writers, once nothing has written to them."""
    for scratch in folder.glob(f".{'[0-9a-f]' * 12}.partial*"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                scratch.unlink()
