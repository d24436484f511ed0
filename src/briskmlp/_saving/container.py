"""The model file's envelope: a safetensors file with a version, a checksum and a description.

Every version of the format has this same envelope, so any release can tell that a file is newer.
"""

import hashlib
import io
import json
import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np
import safetensors
import safetensors.numpy

from .._atomic import replacing
from .._errors import InputError
from .._records.codec import Tensors

VERSION = 3
MOST_FILE_BYTES = 2**32
MOST_DESCRIPTION_BYTES = 2**29

File = str | os.PathLike[str] | IO[bytes]

_BLANK = b"0" * 64
_OPENING = b'{"__metadata__":{"briskmlp"'  # after the header's 8-byte length
_STAMP = re.compile(rb'"briskmlp":\s*"version=([0-9]{1,9}) sha256=([0-9a-f]{64})"')
_HEAD_BYTES = 4096  # the stamp opens the header
_PIECE_BYTES = 2**24
_DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I64": "<i8", "U8": "u1", "U32": "<u4"}
_OTHER_KINDS = {
    b"\x80": "It looks like a pickle, which can run code and so is never opened here.",
    b"\x08": "It looks like an ONNX file, which ONNX Runtime opens.",
    b"\x1f\x8b": "It is compressed with gzip; unpack it first.",
    b"PK": "It is a zip archive.",
    b"version https://git-lfs": "It is a Git LFS pointer; run git lfs pull.",
}


def name_of(file: File) -> str:
    """The name by which a message calls a path or a file object."""
    name = file if _is_path(file) else getattr(file, "name", None)
    return os.fsdecode(name) if _is_path(name) else f"<{type(file).__name__}>"


def write(file: File, description: Any, tensors: Tensors) -> None:
    """Write a model file. A path is replaced once it is whole; a file object is left open."""
    text = json.dumps(description, allow_nan=False, separators=(",", ":")).encode("ascii")
    _check_size("its description", len(text), MOST_DESCRIPTION_BYTES)
    stored = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    stored["description"] = np.frombuffer(text, np.uint8)
    metadata = {"briskmlp": f"version={VERSION} sha256={_BLANK.decode()}"}
    content = safetensors.numpy.save(stored, metadata)
    _check_size("it", len(content), MOST_FILE_BYTES)
    start = content.index(_BLANK)
    pieces = _with_checksum(content, start, _checksum(content, start))
    if _is_path(file):
        with replacing(file) as scratch, scratch.open("wb") as stream:
            stream.writelines(pieces)
    else:
        _write_all(_binary_stream(file, "write"), b"".join(pieces))


def read(file: File) -> tuple[int, Any, Tensors]:
    """The format version, the description and the arrays. An InputError does not name the file.

    A file object is read from where it stands to its end, and left open.
    """
    with Path(file).open("rb") if _is_path(file) else nullcontext(file) as opened:
        stream = _binary_stream(opened, "read")
        head = _read_up_to(stream, _HEAD_BYTES)
        if not head and not _is_path(file):
            raise InputError("there is nothing to read. After writing to it, call seek(0) first.")
        stamp = _read_stamp(head)
        if _is_path(file):
            _check_size("it", os.fstat(stream.fileno()).st_size, MOST_FILE_BYTES)
        content = head + _read_up_to(stream, MOST_FILE_BYTES + 1 - len(head))
    if len(content) > MOST_FILE_BYTES:
        raise InputError(f"it takes more than the limit of {MOST_FILE_BYTES:,} bytes.")
    if _checksum(content, stamp.start(2)) != stamp[2]:
        damage = "cut short" if _is_cut(content) else "altered or damaged"
        raise InputError(f"it was {damage}, and fails its checksum. Copy or save it again.")
    try:
        tensors = {
            name: np.frombuffer(entry["data"], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in safetensors.deserialize(content)
        }
        text = tensors.pop("description")
        _check_size("its description", text.nbytes, MOST_DESCRIPTION_BYTES)
        return int(stamp[1]), json.loads(text.tobytes()), tensors
    except InputError:
        raise
    except (safetensors.SafetensorError, KeyError, ValueError, RecursionError) as error:
        raise InputError(f"its contents are not laid out as a model's are ({error!r}).") from None


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file starts as a model file does. It may still be damaged or too new."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return _opens_like_a_model(file.read(64))


def _is_path(file: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(file, str | os.PathLike)


def _binary_stream(file: Any, method: str) -> IO[bytes]:
    if isinstance(file, bytes | bytearray | memoryview):
        raise InputError("bytes are not a file. Wrap them in io.BytesIO.")
    if not hasattr(file, method):
        raise InputError(f"it is neither a path nor a file object with a {method} method.")
    if hasattr(file, "newlines"):  # true of tempfile's wrappers too, which are no TextIOBase
        raise InputError(f'it is open for text. Open it with "{method[0]}b", or use io.BytesIO.')
    return file


def _read_up_to(stream: IO[bytes], count: int) -> bytes:
    """Read `count` bytes or to the end, though a pipe may give less than it is asked for."""
    pieces = []
    while count and (piece := stream.read(min(count, _PIECE_BYTES))):
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)


def _write_all(stream: IO[bytes], content: bytes) -> None:
    if not isinstance(stream, io.RawIOBase):
        stream.write(content)
        return
    rest = memoryview(content)
    while rest:  # without a buffer, a stream may take only a part
        rest = rest[stream.write(rest) :]


def _opens_like_a_model(head: bytes) -> bool:
    return head.startswith(_OPENING, 8)


def _read_stamp(head: bytes) -> re.Match[bytes]:
    stamp = _STAMP.search(head)
    if stamp is None:
        if not head:
            raise InputError("it is empty. Copy or save it again.")
        if _opens_like_a_model(head) or (len(head) > 8 and _OPENING.startswith(head[8:])):
            raise InputError("it was cut short or damaged at its start. Copy or save it again.")
        hints = [hint for magic, hint in _OTHER_KINDS.items() if head.startswith(magic)]
        hint = hints[0] if hints and head[8:9] != b"{" else "Those are written by briskmlp.save."
        raise InputError(f"it is not a briskmlp model file. {hint}")
    if (version := int(stamp[1])) > VERSION:
        raise InputError(
            f"it has format version {version}, which is newer than this release reads "
            f"(up to {VERSION}). Upgrade briskmlp."
        )
    if version < 1:
        raise InputError("it was altered or damaged: there is no format version 0.")
    return stamp


def _with_checksum(content: bytes, start: int, digits: bytes) -> list[bytes | memoryview]:
    return [content[:start], digits, memoryview(content)[start + len(digits) :]]


def _checksum(content: bytes, start: int) -> bytes:
    """The SHA-256 of every byte, with zeros in place of the checksum's own digits."""
    digest = hashlib.sha256()
    for piece in _with_checksum(content, start, _BLANK):
        digest.update(piece)
    return digest.hexdigest().encode()


def _is_cut(content: bytes) -> bool:
    header_end = 8 + int.from_bytes(content[:8], "little")
    ends = re.findall(rb'"data_offsets":\[[0-9]+,([0-9]{1,18})\]', content[:header_end])
    return len(content) < header_end + max(map(int, ends), default=0)


def _check_size(what: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"{what} takes {size:,} bytes, and the limit is {most:,}.")
