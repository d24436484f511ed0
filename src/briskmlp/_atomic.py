"""Writing a file so that a kill or a full disk leaves the old one whole."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Age, unlike a lock or a process number, holds on shared disks and on every system.
_ABANDONED_SECONDS = 7 * 24 * 3600


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write; it takes the place of `path` if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a pipe or a device is written to, never replaced
        return
    target = Path(path).resolve()  # through a link, so that the link survives
    _clear_abandoned(target.parent)
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if full and error.filename in (None, scratch, str(scratch)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def _clear_abandoned(folder: Path) -> None:
    """Remove the scratch files that killed writers left, once nothing has written to them."""
    for scratch in folder.glob(f".{'[0-9a-f]' * 12}.partial*"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                scratch.unlink()
