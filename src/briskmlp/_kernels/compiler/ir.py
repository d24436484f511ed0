"""The text of an LLVM module while it is being written. One module is written at a time."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The loops are vectorised and unrolled by hand, and "optsize" stops LLVM from doing both again.
# Without "no-builtins" it would turn short loops into calls to the C library.
_ATTRIBUTES = 'nounwind optsize "no-builtins"'


class BasicBlock:
    """A basic block. Its phi nodes are kept apart, as a loop's are finished after its body."""

    def __init__(self) -> None:
        self.label = f"b{next(module.numbers)}"
        self.phis: list[str] = []
        self.lines: list[str] = []
        module.blocks.append(self)


class _Module:
    def reset(self) -> None:
        self.numbers = itertools.count()
        self.parts: dict[str, None] = {}  # declarations and definitions, each once
        self.kernels: dict[Any, Any] = {}  # those defined so far, by function and argument types
        self.blocks: list[BasicBlock] = []  # of the function being written
        self.block: BasicBlock | None = None  # None after a jump, where nothing can run


module = _Module()


def new_name() -> str:
    return f"%v{next(module.numbers)}"


def emit(instruction: str) -> None:
    assert module.block is not None
    module.block.lines.append(instruction)


def compute(instruction: str) -> str:
    """Emit an instruction, and return the name of its result."""
    name = new_name()
    emit(f"{name} = {instruction}")
    return name


def declare(text: str) -> None:
    module.parts[text] = None


@contextmanager
def function_body() -> Iterator[list[BasicBlock]]:
    """Set the current function aside, and write the blocks of another."""
    outer = module.blocks, module.block
    module.blocks = []
    module.block = BasicBlock()
    yield module.blocks
    module.blocks, module.block = outer


def define(header: str, blocks: list[BasicBlock]) -> None:
    lines = [line for block in blocks for line in (f"{block.label}:", *block.phis, *block.lines)]
    declare("\n".join([f"define {header} {_ATTRIBUTES} {{", *lines, "}"]))
