"""Numba types for `Vector` and `Span`, and the decorator that calls formulas on them."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils, config
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from .values import INT32, INT64, Grid, Index, Span, Value, Vector, vector_of

CHECKS_BOUNDS = bool(config.BOUNDSCHECK)


class VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


class SpanType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, vector_of(element))


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        names = ("position", "start", "end") if CHECKS_BOUNDS else ("position",)
        super().__init__(manager, span, [(name, types.CPointer(span.dtype)) for name in names])


def _wrap(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The object that stands for a Numba value inside a formula."""
    if isinstance(kind, VectorType):
        return Vector(builder, value)
    if isinstance(kind, SpanType):
        pointers = cgutils.unpack_tuple(builder, value, len(value.type.elements))
        return Span(context, builder, context.get_value_type(kind.dtype), pointers)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        ends = [array.data, builder.gep(array.data, [array.nitems])] if CHECKS_BOUNDS else []
        return Span(context, builder, context.get_value_type(kind.dtype), [array.data, *ends])
    if isinstance(kind, types.BaseNamedTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return kind.instance_class(*(_wrap(context, builder, *member) for member in members))
    if isinstance(kind, types.Integer):
        return Index(builder, context.cast(builder, value, kind, types.int64))
    return Value(builder, value)


def _unwrap(context: Any, builder: Any, kind: Any, result: Any) -> Any:
    if result is None:
        return context.get_dummy_value()
    if isinstance(result, Span):
        return cgutils.make_anonymous_struct(builder, result.pointers)
    if isinstance(result, tuple):
        members = [_unwrap(context, builder, *member) for member in zip(kind, result, strict=True)]
        return context.make_tuple(builder, kind, members)
    return result.value


def _element_type(arguments: Any) -> Any:
    """The number type of the first vector, span, array or grid among the arguments."""
    for kind in arguments:
        if isinstance(kind, VectorType | SpanType | types.Array):
            return kind.dtype
        if isinstance(kind, types.BaseNamedTuple) and kind.instance_class is Grid:
            return kind[0].dtype
    return None


def _register(key: Any, formula: Any, result_type: Callable[..., Any], *accepted: Any) -> None:
    """Teach Numba that `key(...)` is `formula` traced, when the arguments are of these classes."""

    class _Template(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            if accepted and not (
                len(arguments) == len(accepted) and all(map(isinstance, arguments, accepted))
            ):
                return None
            return signature(result_type(*arguments), *arguments)

    _Template.key = key
    infer_global(key, types.Function(_Template))

    @lower_builtin(key, *(accepted or [types.VarArg(types.Any)]))
    def _lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        # The loops are vectorised and unrolled by hand. Left to itself LLVM would do both again,
        # which doubles the time to compile and slows the short loops of a small batch.
        builder.function.attributes.add("optsize")
        wrapped = [_wrap(context, builder, *pair) for pair in zip(call.args, values, strict=True)]
        return _unwrap(context, builder, call.return_type, formula(*wrapped))


_RESULT_TYPES: dict[str, Callable[[Any], Any]] = {
    "nothing": lambda element: types.none,
    "vector": VectorType,
    "pair": lambda element: types.UniTuple(VectorType(element), 2),
    "span": SpanType,
    "number": lambda element: element,
    "index": lambda element: types.int64,
}


def traced(returns: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a formula on `values` callable from Numba, where it is emitted in line.

    Its result has the number type of its first vector, span or grid argument.
    """

    def register(formula: Callable[..., Any]) -> Callable[..., Any]:
        _register(formula, formula, lambda *kinds: _RESULT_TYPES[returns](_element_type(kinds)))
        return formula

    return register


def _set_float(span: Span, offset: Index, number: Value) -> None:
    # Going through a vector converts the number; LLVM folds the detour away.
    span[offset] = Value(
        span.builder, span.builder.extract_element(span.repeat(number).value, INT32(0))
    )


def _register_operators() -> None:
    def vector(*kinds: Any) -> Any:
        return VectorType(_element_type(kinds))

    for formula, in_place in (
        (operator.add, operator.iadd),
        (operator.sub, operator.isub),
        (operator.mul, operator.imul),
    ):
        for other in (VectorType, types.Float):
            _register(formula, formula, vector, VectorType, other)
            _register(in_place, formula, vector, VectorType, other)
    position = (SpanType, types.Integer)
    _register(operator.add, operator.add, lambda span, _: span, *position)
    _register(operator.getitem, operator.getitem, lambda span, _: span.dtype, *position)
    _register(operator.setitem, _set_float, lambda *_: types.none, *position, types.Float)
    _register(operator.setitem, operator.setitem, lambda *_: types.none, *position, types.Integer)


_register_operators()


@traced("span")
def span(array: Span) -> Span:
    """The start of a C-contiguous array."""
    return array


@traced("index")
def lanes(like: Span) -> Index:
    return Index(like.builder, INT64(vector_of(like.element).count))


@traced("vector")
def load(position: Span) -> Vector:
    return position.load()


@traced("nothing")
def store(position: Span, vector: Vector) -> None:
    position.store(vector)


@traced("vector")
def repeat(like: Span, number: Value) -> Vector:
    """`number` in every lane of a vector of the span's type."""
    return like.repeat(number)


@traced("nothing")
def prefetch(position: Span) -> None:
    position.prefetch()


@traced("nothing")
def prefetch_to_write(position: Span) -> None:
    position.prefetch(to_write=True)


@traced("number")
def total(vector: Vector) -> Value:
    """The sum of the lanes."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = vector.pick(range(half)) + vector.pick(range(half, 2 * half))
    return Value(vector.builder, vector.builder.extract_element(vector.value, INT32(0)))
