"""Turn a file's bytes into blocks of whole lines in UTF-8, each ending in LF or CRLF."""

import codecs
import itertools
import re
from collections.abc import Iterator

import chardet

from .._errors import InputError
from .options import MAX_LINE_BYTES, ReadContext
from .sources import OpenFile

# Given more code pages to choose from, a detector takes a few Western accents for another script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_GARBLED = re.compile(rb"[\x80-\xff]{3}|\xc3[\x80-\xbf]")  # Western text has single accents
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_USUAL_LINE_BYTES = 65_536
_DOS_END = b"\x1a"


def read_blocks(file: OpenFile, context: ReadContext) -> Iterator[bytes]:
    """Yield the file in blocks of about `context.batch_bytes`."""
    rest = b""
    for chunk in utf8_chunks(file, context):
        block = rest + chunk
        end = block.rfind(b"\n") + 1 or block.rstrip(b"\r").rfind(b"\r") + 1
        block, rest = block[:end], block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{file.name} has a line longer than the limit of {MAX_LINE_BYTES // 10**6} MB. "
                "Each row should be one line."
            )
        if block:
            yield _with_plain_line_ends(block)
    if rest := rest.removesuffix(_DOS_END):
        yield _with_plain_line_ends(rest + b"\n")


def without_first_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count:
            *skipped, block = block.split(b"\n", min(count, len(block)))
            count -= len(skipped)
        if block:
            yield block


def without_last_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    """The blocks, less their last `count` lines that hold more than separators."""
    held = b""
    for block in blocks:
        block = held + block
        end, found = len(block), 0
        while end and found < count:
            end, line_end = block.rfind(b"\n", 0, end - 1) + 1, end
            found += bool(block[end:line_end].strip(b' \t\r\n,;|"'))
        held = block[end:]
        yield block[:end]


def numbered_lines(file: OpenFile, context: ReadContext) -> Iterator[list[tuple[int, str]]]:
    """Yield, block by block, the trimmed lines that are not blank, each with its number."""
    first = 1
    for block in read_blocks(file, context):
        lines = [line.strip() for line in block.decode().split("\n")[:-1]]
        yield [(number, line) for number, line in enumerate(lines, first) if line]
        first += len(lines)


def utf8_chunks(file: OpenFile, context: ReadContext) -> Iterator[bytes]:
    """Yield the file as UTF-8. ASCII is that already, and says nothing of the encoding."""
    stream, encoding = file.stream, context.options.encoding
    chunks = iter(
        lambda: stream.read(context.batch_bytes) + stream.readline(_USUAL_LINE_BYTES), b""
    )
    for first in chunks:
        if encoding or not first.isascii() or b"\0" in first:
            break
        yield first
    else:
        return
    encoding = encoding or _encoding_of(first, file.name, context)
    try:
        texts = codecs.iterdecode(itertools.chain([first], chunks), encoding)
        yield next(texts, "").removeprefix("\ufeff").encode()
        yield from map(str.encode, texts)
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not {encoding} text throughout ({error}). "
            "Give the right --encoding, or save the file as UTF-8."
        ) from error


def _encoding_of(chunk: bytes, source: str, context: ReadContext) -> str:
    if b"\0" in chunk:  # in UTF-16 and UTF-32, it may end inside a character
        chunk = chunk[: len(chunk) // 4 * 4] or chunk
    found = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{source} is not a table that briskmlp reads: CSV or other delimited text, Parquet, "
            "Feather, Excel, ARFF or JSON. If it is text, give its --encoding."
        )
    encoding = codecs.lookup(found).name.removesuffix("-sig")
    if encoding == "cp1252":
        text = (
            "Encoding: not UTF-8, so read as Windows-1252. If letters look wrong, "
            "give the --encoding."
        )
        context.note("encoding", text, warning=bool(_GARBLED.search(chunk)))
    else:
        context.note("encoding", f"Encoding: {encoding}.")
    return encoding


def _with_plain_line_ends(block: bytes) -> bytes:
    has_lone_return = b"\r" in block and _LONE_RETURN.search(block)  # the first test is quicker
    return re.sub(rb"\r+\n|\r", b"\n", block) if has_lone_return else block
