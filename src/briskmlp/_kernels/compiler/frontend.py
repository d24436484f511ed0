"""Translating a Python function by running it once, on values that emit their own instructions.

Python itself evaluates each expression and simple statement; `syntax` lists those that are taken.
Only what branches is interpreted here. A condition that is known while compiling costs nothing,
and its dead side is never translated. A `for` over anything but a call of `range`, and every
comprehension, is unrolled.
"""

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from . import ir
from .arithmetic import Scalar, Value, integer
from .control_flow import (
    UNSET,
    Join,
    Loop,
    at_run_time,
    branch,
    choose,
    leaves,
    mapped,
    renamed,
    short_circuit,
    type_of,
)
from .syntax import CompileError, definition, source_lines
from .values import Span

Function = Callable[..., Any]
_COLLECTIONS = tuple, list, dict, set


def _extreme(beats: Callable[[Any, Any], Any]) -> Function:
    def extreme(first: Any, second: Any) -> Any:
        """The minimum or maximum. As in Python, the first wins a tie or a comparison with NaN."""
        if not isinstance(wins := beats(second, first), Scalar):
            return second if wins else first
        first, second = at_run_time(first).matched(second)
        return first.named(ir.compute(f"select {wins}, {second}, {first}"))

    return extreme


def _array(target: Any) -> Span:
    if not isinstance(target, Span):
        raise TypeError("Only an array's elements can be assigned to. Build a new list.")
    return target


def _call(function: Function, /, *arguments: Any, **keywords: Any) -> Any:
    """Refuse a call that changes a collection: it would do so once, whichever path is taken."""
    given = getattr(function, "__self__", None), *arguments, *keywords.values()
    collections = [item for item in given if isinstance(item, _COLLECTIONS)]
    if not collections:
        return function(*arguments, **keywords)
    before = _contents(collections)
    result = function(*arguments, **keywords)
    after = _contents(collections)
    if len(before) != len(after) or any(map(operator.is_not, before, after)):
        raise TypeError("A list cannot be changed. Build a new one.")
    return result


def _contents(collections: Sequence[Any]) -> list[Any]:
    """All that the collections hold, at any depth."""
    found = list(collections)
    for item in found:
        if isinstance(item, _COLLECTIONS):
            found += item.values() if isinstance(item, dict) else item
    return found


_BUILTINS = {
    ".choose": choose,
    ".and": functools.partial(short_circuit, False),
    ".or": functools.partial(short_circuit, True),
    ".not": lambda x: choose(x, lambda: False, lambda: True),
    ".array": _array,
    ".call": _call,
    "len": lambda x: x.shape[0] if isinstance(x, Value) else len(x),  # type: ignore[attr-defined]
    "int": lambda x: x.to("i64") if isinstance(x, Scalar) else int(x),
    "min": _extreme(operator.lt),
    "max": _extreme(operator.gt),
    **{function.__name__: function for function in (range, zip, enumerate, sum)},
}


@functools.cache
def _compiled(node: ast.stmt | ast.expr, filename: str) -> CodeType:
    if isinstance(node, ast.expr):
        return compile(ast.Expression(node), filename, "eval")
    return compile(ast.Module([node], []), filename, "exec")


@functools.cache
def _unpacking(loop: ast.For) -> ast.stmt:
    assignment = ast.Assign([loop.target], ast.Name(".item", ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(assignment, loop))


@functools.cache
def _assigned(node: ast.stmt) -> list[str]:
    """The variables that a statement may change."""
    names: dict[str, None] = {}
    for part in ast.walk(node):
        if isinstance(part, ast.Assign | ast.AugAssign | ast.For):
            for target in part.targets if isinstance(part, ast.Assign) else [part.target]:
                found = (name for name in ast.walk(target) if isinstance(name, ast.Name))
                names |= {name.id: None for name in found if isinstance(name.ctx, ast.Store)}
    return list(names)


def _refuse_iterators(values: Sequence[Any]) -> None:
    if any(hasattr(kind, "__next__") for kind in set(map(type, _contents(values)))):
        raise TypeError("A variable cannot hold an iterator, which changes as it is read.")


class _Call:
    """One call of a function, translated in place. A variable with no value has no name."""

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self._code = code = function.__code__
        self._definition = definition(code)
        self._locals = _assigned(self._definition)
        builtins = {name: _BUILTINS[name] for name in _BUILTINS if name not in self._locals}
        self._names = function.__globals__ | {"__builtins__": builtins}
        self._resume([UNSET] * len(self._locals))
        self._names.update(zip(code.co_varnames[: code.co_argcount], arguments, strict=True))
        _refuse_iterators(arguments)
        self._returns = Join()
        self._last_return = self._definition.lineno
        self._loops: list[tuple[Join, Join]] = []  # where `continue` and `break` lead

    def translate(self, accept: Function) -> Any:
        """The function's result, as `accept` converts it. That raises TypeError to refuse one."""
        self._run(self._definition.body)
        self._returns.arrive(None)
        try:
            if (result := self._returns.merge()) is UNSET:
                raise TypeError("A function must return, and a value of one type on every path.")
            return accept(result)
        except TypeError as error:
            raise CompileError(self._code, self._last_return, error) from None

    def _evaluate(self, node: ast.stmt | ast.expr) -> Any:
        return eval(_compiled(node, self._code.co_filename), self._names)

    def _variables(self, names: list[str] | None = None) -> list[Any]:
        return [self._names.get(name, UNSET) for name in (self._locals if names is None else names)]

    def _resume(self, variables: list[Any], names: list[str] | None = None) -> None:
        for name, value in zip(self._locals if names is None else names, variables, strict=True):
            self._names[name] = value
            if value is UNSET:
                del self._names[name]

    def _meet(self, join: Join) -> None:
        """End this path at `join`, and go on with what all its paths agree on."""
        join.arrive(self._variables())
        self._resume(join.merge_each(len(self._locals)))

    def _run(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            if ir.module.block is None:
                return
            try:
                self._statement(node)
            except (CompileError, OSError, MemoryError):
                raise
            except Exception as error:
                reason = str(error)
                if isinstance(error, NameError) and error.name in self._locals:
                    reason = f"`{error.name}` is not set, or not to one type, on every path here."
                raise CompileError(self._code, node.lineno, reason) from error

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.If():
                self._if(node)
            case ast.For(iter=ast.Call(args=[ast.Name("range"), *bounds], keywords=[])) if (
                "range" not in self._names and "range" not in self._locals
            ):
                self._for_range(node, [integer(self._evaluate(bound)) for bound in bounds])
            case ast.For():
                self._unroll(node)
            case ast.While(test=test):
                self._loop(node, 0, lambda _: self._evaluate(test), 0)
            case ast.Continue() | ast.Break():
                self._loops[-1][isinstance(node, ast.Break)].arrive(self._variables())
            case ast.Return(value=value):
                self._last_return = node.lineno
                self._returns.arrive(value and self._evaluate(value))
            case ast.AugAssign(ast.Name(name)) if isinstance(self._names.get(name), list):
                raise TypeError("A list cannot be changed. Build a new one.")
            case _:
                self._evaluate(node)
                _refuse_iterators(self._variables(_assigned(node)))

    def _if(self, node: ast.If) -> None:
        condition = self._evaluate(node.test)
        if not isinstance(condition, Scalar):
            self._run(node.body if condition else node.orelse)
            return
        before, join = self._variables(), Join()
        ir.module.block, otherwise = branch(condition)
        self._run(node.body)
        join.arrive(self._variables())
        ir.module.block = otherwise
        self._resume(before)
        self._run(node.orelse)
        self._meet(join)

    def _turn(self, node: ast.For | ast.While, after: Join) -> None:
        """One pass through a loop's body, up to where the next begins."""
        self._loops.append((next_turn := Join(), after))
        self._run(node.body)
        self._loops.pop()
        self._meet(next_turn)

    def _unroll(self, node: ast.For) -> None:
        after = Join()
        for item in self._evaluate(node.iter):
            self._names[".item"] = item
            self._statement(_unpacking(node))
            self._turn(node, after)
            if ir.module.block is None:
                break
        self._meet(after)

    def _for_range(self, node: ast.For, bounds: list[Any]) -> None:
        start, stop, step = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
        if len(bounds) > 3 or (isinstance(step, int) and step == 0):
            raise TypeError("A range has a start, a stop and a step that is not 0.")
        sign = step >> 63  # all ones if the step is negative; flipping all bits reverses an order
        last = stop ^ sign

        def goes_on(counter: Scalar) -> Scalar:
            self._names[".item"] = counter
            self._statement(_unpacking(node))
            return counter ^ sign < last

        self._loop(node, start, goes_on, step)

    def _loop(self, node: ast.For | ast.While, start: Any, goes_on: Function, step: Any) -> None:
        changed = _assigned(node)
        loop = Loop(start, dict(zip(changed, self._variables(changed), strict=True)))
        self._resume([loop.variables.get(name, UNSET) for name in changed], changed)
        after, at_start = Join(), self._variables()
        if isinstance(condition := goes_on(loop.counter), Scalar):
            body, ir.module.block = branch(condition)
            after.arrive(at_start)
            ir.module.block = body
        elif not condition:
            after.arrive(at_start)
        self._turn(node, after)
        loop.close(step, self._names)
        self._meet(after)


def inlined(function: Function, accept: Function = lambda result: result) -> Function:
    """A function that branches or loops on run-time values. It is translated at each call."""
    source_lines(function.__code__.co_filename)

    @functools.wraps(function)
    def translate(*arguments: Any) -> Any:
        return _Call(function, arguments).translate(accept)

    return translate


def _nothing(result: Any) -> None:
    if result is not None:
        raise TypeError("A kernel returns nothing. An inlined function can return a value.")


def _listed(tree: Any) -> str:
    return ", ".join(str(leaf) for leaf in leaves(tree) if isinstance(leaf, Value))


def kernel(function: Function) -> Function:
    """A function that is compiled once for each set of argument types, and returns nothing."""
    translate = inlined(function, _nothing)

    @functools.wraps(function)
    def call(*given: Any) -> None:
        arguments = mapped(at_run_time, given)
        key = function, type_of(arguments)
        if key not in ir.module.kernels:
            name = ir.module.kernels[key] = f"@{function.__name__}.{len(ir.module.kernels)}"
            parameters = mapped(renamed, arguments)
            with ir.function_body() as blocks:
                translate(*parameters)
                ir.emit("ret void")
            ir.define(f"internal void {name}({_listed(parameters)})", blocks)
        ir.emit(f"call void {ir.module.kernels[key]}({_listed(arguments)})")

    return call
