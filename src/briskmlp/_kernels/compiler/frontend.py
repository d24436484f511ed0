"""Translating a Python function by running it once, on values that emit their own instructions.

Python itself evaluates each expression and simple statement. Only what branches is interpreted
here: `if`, `while`, `for ... in range(...)`, `and`, `or`, `not`, and the conditional expression.
A condition that is known while compiling costs nothing, and its dead side is never translated.
A `for` over anything but `range`, and every comprehension, is unrolled.
"""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable
from types import CodeType
from typing import Any

from . import ir
from .control_flow import Join, Loop, at_run_time, branch, choose, leaves, mapped, renamed
from .values import Scalar, Value, scalar

Function = Callable[..., Any]


def _extreme(prefers_first: Callable[[Any, Any], Any]) -> Function:
    def extreme(first: Any, second: Any) -> Any:
        if not isinstance(first, Scalar) and not isinstance(second, Scalar):
            return first if prefers_first(first, second) else second
        first, second = scalar(first).matched(second)
        return first.named(ir.compute(f"select {prefers_first(first, second)}, {first}, {second}"))

    return extreme


_BUILTINS = {
    "_choose": choose,
    "len": lambda x: x.shape[0] if isinstance(x, Value) else len(x),  # type: ignore[attr-defined]
    "int": lambda x: x.to("i64") if isinstance(x, Scalar) else int(x),
    "min": _extreme(lambda first, second: first <= second),
    "max": _extreme(lambda first, second: first >= second),
}


class _Conditionals(ast.NodeTransformer):
    """Rewrites the expressions that branch as calls of `choose`."""

    def _choice(self, node: ast.expr, test: ast.expr, *sides: ast.expr) -> ast.expr:
        no_arguments = ast.arguments([], [], None, [], [], None, [])
        delayed = [ast.Lambda(no_arguments, side) for side in sides]
        choice = ast.Call(ast.Name("_choose", ast.Load()), [test, *delayed], [])
        return ast.fix_missing_locations(ast.copy_location(choice, node))

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return self._choice(node, *map(self.visit, (node.test, node.body, node.orelse)))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        *earlier, result = map(self.visit, node.values)
        for test in reversed(earlier):
            is_and = isinstance(node.op, ast.And)
            sides = (result, ast.Constant(False)) if is_and else (ast.Constant(True), result)
            result = self._choice(node, test, *sides)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return self._choice(node, self.visit(node.operand), ast.Constant(False), ast.Constant(True))


# Each file is read as it is imported: by the first fit, an upgrade may have replaced it.
_source_lines = functools.cache(linecache.getlines)


@functools.cache
def _definition(code: CodeType) -> ast.FunctionDef:
    if not (source := _source_lines(code.co_filename)):
        raise OSError(
            f"briskmlp compiles its kernels from source, but cannot read {code.co_filename}"
        )
    lines = inspect.getblock(source[code.co_firstlineno - 1 :])
    tree = ast.parse("\n" * (code.co_firstlineno - 1) + "".join(lines))
    return _Conditionals().visit(tree.body[0])


@functools.cache
def _compiled(node: ast.stmt | ast.expr, filename: str) -> CodeType:
    if isinstance(node, ast.expr):
        return compile(ast.Expression(node), filename, "eval")
    return compile(ast.Module([node], []), filename, "exec")


@functools.cache
def _unpacking(loop: ast.For) -> ast.stmt:
    assignment = ast.Assign([loop.target], ast.Name("_item", ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(assignment, loop))


@functools.cache
def _assigned(node: ast.stmt) -> list[str]:
    """The variables that a statement may change."""
    names: dict[str, None] = {}
    for part in ast.walk(node):
        if isinstance(part, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.For):
            for target in part.targets if isinstance(part, ast.Assign) else [part.target]:
                found = (name for name in ast.walk(target) if isinstance(name, ast.Name))
                names |= {name.id: None for name in found if isinstance(name.ctx, ast.Store)}
    return list(names)


class _Call:
    """One call of a function, translated in place."""

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self._code = code = function.__code__
        self._definition = _definition(code)
        self._names = function.__globals__ | _BUILTINS
        self._names.update(zip(code.co_varnames[: code.co_argcount], arguments, strict=True))
        self._locals = _assigned(self._definition)
        self._returns = Join()
        self._loops: list[tuple[Join, Join]] = []  # where `continue` and `break` lead

    def translate(self) -> Any:
        self._run(self._definition.body)
        self._returns.arrive(None)
        return self._returns.merge()

    def _evaluate(self, node: ast.stmt | ast.expr) -> Any:
        return eval(_compiled(node, self._code.co_filename), self._names)

    def _variables(self) -> list[Any]:
        return [self._names.get(name) for name in self._locals]

    def _resume(self, variables: list[Any] | None) -> None:
        if variables is not None:
            self._names.update(zip(self._locals, variables, strict=True))

    def _run(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            if ir.module.block is None:
                return
            match node:
                case ast.If():
                    self._if(node)
                case ast.For(iter=ast.Call(func=ast.Name("range"), args=arguments)):
                    self._for_range(node, [self._evaluate(argument) for argument in arguments])
                case ast.For():
                    for item in self._evaluate(node.iter):
                        self._names["_item"] = item
                        self._evaluate(_unpacking(node))
                        self._run(node.body)
                case ast.While(test=test):
                    self._loop(node, 0, lambda _, test=test: self._evaluate(test), 0)  # type: ignore[misc]
                case ast.Continue() | ast.Break():
                    self._loops[-1][isinstance(node, ast.Break)].arrive(self._variables())
                case ast.Return(value=value):
                    self._returns.arrive(value and self._evaluate(value))
                case _:
                    self._evaluate(node)

    def _if(self, node: ast.If) -> None:
        condition = self._evaluate(node.test)
        if not isinstance(condition, Scalar):
            self._run(node.body if condition else node.orelse)
            return
        before, join = self._variables(), Join()
        for ir.module.block, side in zip(branch(condition), (node.body, node.orelse), strict=True):
            self._resume(before)
            self._run(side)
            join.arrive(self._variables())
        self._resume(join.merge())

    def _for_range(self, node: ast.For, bounds: list[Any]) -> None:
        """A step that is not known while compiling must be positive."""
        start, stop, step = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
        descends = isinstance(step, int) and step < 0

        def goes_on(counter: Scalar) -> Scalar:
            self._names[node.target.id] = counter  # type: ignore[attr-defined]
            return counter > stop if descends else counter < stop

        self._loop(node, start, goes_on, step)

    def _loop(self, node: ast.For | ast.While, start: Any, goes_on: Function, step: Any) -> None:
        carried = [name for name in _assigned(node) if self._is_defined(name)]
        loop = Loop([start, *(self._names[name] for name in carried)])
        counter, *variables = loop.variables
        self._names.update(zip(carried, variables, strict=True))
        next_turn, after, at_start = Join(), Join(), self._variables()
        body, ir.module.block = branch(scalar(goes_on(counter)))
        after.arrive(at_start)
        ir.module.block = body
        self._loops.append((next_turn, after))
        self._run(node.body)
        self._loops.pop()
        next_turn.arrive(self._variables())
        self._resume(next_turn.merge())
        following = counter.named(ir.compute(f"add nsw {counter}, {scalar(step).name}"))
        loop.close([following, *(self._names[name] for name in carried)])
        self._resume(after.merge())

    def _is_defined(self, name: str) -> bool:
        return all(isinstance(leaf, Value | int | float) for leaf in leaves(self._names.get(name)))


def inlined(function: Function) -> Function:
    """A function that branches or loops on run-time values. It is translated at each call."""
    _source_lines(function.__code__.co_filename)

    @functools.wraps(function)
    def translate(*arguments: Any) -> Any:
        return _Call(function, arguments).translate()

    return translate


def _kind(leaf: Any) -> Any:
    return (leaf.type, vars(leaf).get("element")) if isinstance(leaf, Value) else leaf


def _listed(tree: Any) -> str:
    return ", ".join(str(leaf) for leaf in leaves(tree) if isinstance(leaf, Value))


def kernel(function: Function) -> Function:
    """A function that is compiled once for each set of argument types, and returns nothing."""
    translate = inlined(function)

    @functools.wraps(function)
    def call(*given: Any) -> None:
        arguments = mapped(at_run_time, given)
        key = function, *map(_kind, leaves(arguments))
        if key not in ir.module.kernels:
            name = ir.module.kernels[key] = f"@{function.__name__}.{len(ir.module.kernels)}"
            parameters = mapped(renamed, arguments)
            with ir.function_body() as blocks:
                translate(*parameters)
                ir.emit("ret void")
            ir.define(f"internal void {name}({_listed(parameters)})", blocks)
        ir.emit(f"call void {ir.module.kernels[key]}({_listed(arguments)})")

    return call
