"""The subset of Python that the compiler takes. It refuses the rest, and names the line.

Functions     defined at the top of a module, with positional parameters and no defaults
Statements    `=`, `+=` and the like, `if`, `while`, `for`, `break`, `continue`, `return`, `pass`
              and calls. A loop has no `else`. Only variables and array elements are assigned to
Expressions   constants, names, attributes, indices, slices, calls, tuples, lists, comprehensions,
              `and`, `or`, `not`, `a if c else b`, `is None` and `is not None`
Arithmetic    `+ - * /` and one comparison at a time; on integers also `// % << >> & | ^`
Built-ins     `len`, `int`, `min` and `max` of two, `range`, `zip`, `enumerate` and `sum`

Lists never change, and no variable holds an iterator. A variable can be read only where every path
has given it a value of one type, and it keeps that type through a loop.

What is taken means what it does in Python, except that:

- Integers have 64 bits. Where a bool, an integer and a float meet, in an operation or from two
  paths, they become the widest of them. A product and a sum may be rounded once and not twice.
- An array is flat, and its elements are read as Python's numbers. `array + n` is a later position.
- Nothing is checked while a kernel runs. Where Python would raise, and for an index that turns out
  negative, the result is undefined.
- Globals are read, and undecorated functions run, once, while compiling. They may have no effect
  but the instructions that they emit.
"""

import ast
import functools
import inspect
import linecache
from types import CodeType

_TAKEN = (
    ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If, ast.While, ast.For, ast.Break, ast.Continue,
    ast.Return, ast.Pass, ast.Expr, ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice,
    ast.Call, ast.keyword, ast.Starred, ast.Tuple, ast.List, ast.ListComp, ast.GeneratorExp,
    ast.comprehension, ast.BoolOp, ast.IfExp, ast.UnaryOp, ast.BinOp, ast.Compare,
    ast.expr_context, ast.boolop, ast.unaryop, ast.operator, ast.cmpop,
)  # fmt: skip

# Each file is read as it is imported: by the first fit, an upgrade may have replaced it.
source_lines = functools.cache(linecache.getlines)


class CompileError(TypeError):
    """Python that the compiler does not take."""

    def __init__(self, code: CodeType, line: int, reason: object) -> None:
        text = "".join(source_lines(code.co_filename)[line - 1 : line]).strip()
        super().__init__(f"{code.co_filename}, line {line}: {reason}\n    {text}")


def _objection(node: ast.AST) -> str | None:
    match node:
        case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
            return "A loop cannot have an `else`."
        case ast.Attribute(ctx=ast.Store()):
            return "An attribute cannot be assigned to."
        case ast.Compare(ops=operators, comparators=others):
            for operator, other in zip(operators, others, strict=True):
                is_none = isinstance(other, ast.Constant) and other.value is None
                if isinstance(operator, ast.Is | ast.IsNot) and not is_none:
                    return "`is` can compare only with None."
    return None if isinstance(node, _TAKEN) else f"The syntax {type(node).__name__} is not taken."


def _hook(name: str, *arguments: ast.expr) -> ast.Call:
    """A call of one of the front end's hooks, whose names no variable can have."""
    return ast.Call(ast.Name(f".{name}", ast.Load()), list(arguments), [])


def _delayed(expression: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), expression)


class _Lowering(ast.NodeTransformer):
    """Checks each node, and hands to a hook whatever branches or could change a Python object."""

    def __init__(self, code: CodeType) -> None:
        self._code = code

    def visit(self, node: ast.AST) -> ast.AST:
        if reason := _objection(node):
            raise CompileError(self._code, node.lineno, reason)  # type: ignore[attr-defined]
        return ast.copy_location(self._lowered(self.generic_visit(node)), node)

    def _lowered(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.IfExp(test, if_true, if_false):
                return _hook("choose", test, _delayed(if_true), _delayed(if_false))
            case ast.BoolOp(operator, [*earlier, result]):
                for operand in reversed(earlier):
                    name = "and" if isinstance(operator, ast.And) else "or"
                    result = _hook(name, operand, _delayed(result))
                return result
            case ast.UnaryOp(ast.Not(), operand):
                return _hook("not", operand)
            case ast.AnnAssign(target, _, value):
                return ast.Assign([target], value) if value else ast.Pass()
            case ast.Subscript(array, _, ast.Store()):
                node.value = _hook("array", array)
            case ast.Call(function, arguments):
                node.func, node.args = _hook("call").func, [function, *arguments]
        return node


@functools.cache
def definition(code: CodeType) -> ast.FunctionDef:
    """A function's syntax tree, checked and ready for the front end."""
    first = code.co_firstlineno
    if not (source := source_lines(code.co_filename)):
        raise OSError(
            f"briskmlp compiles its kernels from source, but cannot read {code.co_filename}"
        )
    if not source[first - 1].startswith(("def ", "@")):
        raise CompileError(code, first, "A function must be defined at the top of a module.")
    [function] = ast.parse("\n" * (first - 1) + "".join(inspect.getblock(source[first - 1 :]))).body
    given = function.args if isinstance(function, ast.FunctionDef) else None
    if not given or given.defaults or given.kwonlyargs or given.vararg or given.kwarg:
        raise CompileError(code, function.lineno, "Parameters are positional, with no defaults.")
    assert isinstance(function, ast.FunctionDef)
    function.body = [_Lowering(code).visit(node) for node in function.body]  # type: ignore[misc]
    return ast.fix_missing_locations(function)
