"""Instructions outside arithmetic: atomics, calls into C, waiting, and denormal numbers."""

import os
from typing import Any

from .compiler.arithmetic import Scalar, Value, call, scalar
from .compiler.host import IS_ARM, IS_X86
from .compiler.ir import compute, emit
from .compiler.values import Span

_FLUSH_DENORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of x86's MXCSR


def atomic_read(position: Span) -> Any:
    return Scalar("i64", compute(f"load atomic i64, {position.address(1)} acquire, align 8"))


def atomic_add(position: Span, amount: int) -> None:
    compute(f"atomicrmw add {position.address(1)}, {scalar(amount)} acq_rel")


def atomic_max(position: Span, value: int) -> Any:
    """Raise the number at `position` to `value`, and return what it was."""
    return Scalar("i64", compute(f"atomicrmw max {position.address(1)}, {scalar(value)} acq_rel"))


def next_word(function: int, state: int) -> Any:
    """Call a C function `uint32_t f(void *state)`, given both addresses."""
    callee, argument = (compute(f"inttoptr {address} to ptr") for address in (function, state))
    return Scalar(
        "i64", compute(f"zext i32 {compute(f'call i32 {callee}(ptr {argument})')} to i64")
    )


def pause() -> None:
    """Tell the core that this is a waiting loop."""
    if IS_X86:
        call("llvm.x86.sse2.pause", "void")
    elif IS_ARM:
        call("llvm.aarch64.hint", "void", scalar(1, "i32"))


def yield_core() -> None:
    call("SwitchToThread" if os.name == "nt" else "sched_yield", "i32")


def flush_denormals() -> Value | None:
    """Treat denormals as zero on this thread, and return what `restore_denormals` needs.

    Moments and dead units' weights decay into denormals, which cost x86 cores up to a hundred
    cycles each. Arm cores handle them at full speed.
    """
    if not IS_X86:
        return None
    saved, changed = (Value("ptr", compute("alloca i32")) for _ in range(2))
    call("llvm.x86.sse.stmxcsr", "void", saved)
    control = compute(f"load i32, {saved}")
    emit(f"store i32 {compute(f'or i32 {control}, {_FLUSH_DENORMALS}')}, {changed}")
    restore_denormals(changed)
    return saved


def restore_denormals(saved: Value | None) -> None:
    if saved is not None:
        call("llvm.x86.sse.ldmxcsr", "void", saved)
