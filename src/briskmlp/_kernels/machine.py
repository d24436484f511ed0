"""Instructions outside arithmetic: atomics, waiting, and the handling of denormal numbers."""

import os

from llvmlite import ir
from numba.core import cgutils

from .bridge import traced
from .host import IS_ARM, IS_X86
from .values import INT32, INT64, Index, Span, Value, call

_FLUSH_DENORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of x86's MXCSR


@traced("index")
def atomic_read(position: Span) -> Index:
    builder = position.builder
    return Index(builder, builder.load_atomic(position.address(1), "acquire", 8))


@traced("index")
def atomic_add(position: Span, amount: Index) -> Index:
    builder = position.builder
    return Index(builder, builder.atomic_rmw("add", position.address(1), amount.value, "acq_rel"))


@traced("index")
def atomic_max(position: Span, value: Index) -> Index:
    """Raise the number at `position` to `value`, and return what it was."""
    builder = position.builder
    return Index(builder, builder.atomic_rmw("max", position.address(1), value.value, "acq_rel"))


@traced("nothing")
def pause(anchor: Value) -> None:
    """Tell the core that this is a waiting loop."""
    if IS_X86:
        call(anchor.builder, "llvm.x86.sse2.pause", ir.VoidType())
    elif IS_ARM:
        call(anchor.builder, "llvm.aarch64.hint", ir.VoidType(), INT32(1))


@traced("nothing")
def yield_core(anchor: Value) -> None:
    call(anchor.builder, "SwitchToThread" if os.name == "nt" else "sched_yield", INT32)


@traced("nothing")
def restore_denormals(control: Index) -> None:
    if IS_X86:
        builder = control.builder
        slot = cgutils.alloca_once_value(builder, builder.trunc(control.value, INT32))
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)


@traced("index")
def flush_denormals(anchor: Value) -> Index:
    """Treat denormals as zero on this thread, and return what `restore_denormals` needs.

    Moments and dead units' weights decay into denormals, which cost x86 cores up to a hundred
    cycles each. Arm cores handle them at full speed.
    """
    builder = anchor.builder
    if not IS_X86:
        return Index(builder, INT64(0))
    slot = cgutils.alloca_once(builder, INT32)
    call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
    control = builder.zext(builder.load(slot), INT64)
    restore_denormals(Index(builder, builder.or_(control, INT64(_FLUSH_DENORMALS))))
    return Index(builder, control)
