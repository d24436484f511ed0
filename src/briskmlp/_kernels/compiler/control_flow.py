"""Branches and loops on run-time values, in static single assignment form.

Where paths meet, whatever differs between them becomes a phi node. Tuples and lists are taken
apart for that, so a tile's sums can be a plain list.
"""

from collections.abc import Callable, Iterator
from typing import Any

from .ir import Block, emit, module, new_name
from .values import Scalar, Value, common_element, scalar

_NUMBER = Scalar | int | float


def _rebuilt(like: Any, items: Any) -> Any:
    return like._make(items) if hasattr(like, "_make") else type(like)(items)


def mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    """Nested tuples and lists, with `change` applied to each leaf."""
    if isinstance(tree, tuple | list):
        return _rebuilt(tree, [mapped(change, item) for item in tree])
    return change(tree)


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, tuple | list):
        for item in tree:
            yield from leaves(item)
    else:
        yield tree


def at_run_time(leaf: Any) -> Any:
    """A Python number as a scalar. None, strings and functions stay known to the compiler."""
    return scalar(leaf) if isinstance(leaf, int | float) else leaf


def renamed(leaf: Any) -> Any:
    return leaf.named(new_name()) if isinstance(leaf, Value) else leaf


def branch(condition: Scalar) -> tuple[Block, Block]:
    """End the current block, and return those for a true and a false condition."""
    holds = condition if condition.type == "i1" else condition != 0
    if_true, if_false = Block(), Block()
    emit(f"br {holds}, label %{if_true.label}, label %{if_false.label}")
    return if_true, if_false


class Join:
    """A place where paths meet, each with its own version of the same variables."""

    def __init__(self) -> None:
        self._sources: list[Block] = []
        self._versions: list[Any] = []

    def arrive(self, version: Any) -> None:
        if module.block is not None:
            self._sources.append(module.block)
            self._versions.append(version)
        module.block = None

    def merge(self) -> Any:
        """Go on from here with the merged variables. One whose types differ becomes None."""
        if len(self._sources) <= 1:
            module.block = self._sources[0] if self._sources else None
            return self._versions[0] if self._sources else None
        target = Block()
        merged = self._merged(target, self._versions)
        for source in self._sources:
            source.lines.append(f"br label %{target.label}")
        module.block = target
        return merged

    def _merged(self, target: Block, versions: list[Any]) -> Any:
        first = versions[0]
        if all(version is first for version in versions):
            return first
        if all(isinstance(v, tuple | list) and type(v) is type(first) for v in versions):
            if any(len(version) != len(first) for version in versions):
                return None
            columns = zip(*versions, strict=True)
            return _rebuilt(first, [self._merged(target, list(column)) for column in columns])
        if all(isinstance(version, _NUMBER) for version in versions):
            element = common_element(versions)
            for index, module.block in enumerate(self._sources):
                versions[index] = scalar(versions[index], element)
        if not all(isinstance(v, Value) and v.type == versions[0].type for v in versions):
            return None
        result = renamed(versions[0])
        target.phis.append(_phi(result, versions, self._sources))
        return result


def _phi(result: Value, versions: list[Value], sources: list[Block]) -> str:
    pairs = zip(versions, sources, strict=True)
    incoming = ", ".join(f"[{version.name}, %{source.label}]" for version, source in pairs)
    return f"{result.name} = phi {result.type} {incoming}"


class Loop:
    """A loop's header. `variables` are those that its body changes, as a turn finds them."""

    def __init__(self, initial: Any) -> None:
        self._initial = mapped(at_run_time, initial)
        self.variables = mapped(renamed, self._initial)
        self._before, self._header = module.block, Block()
        emit(f"br label %{self._header.label}")
        module.block = self._header

    def close(self, following: Any) -> None:
        """Jump back, with the variables for the next turn."""
        assert self._before is not None
        assert module.block is not None
        trees = self.variables, self._initial, following
        for result, first, later in zip(*map(leaves, trees), strict=True):
            if isinstance(result, Scalar) and common_element([result, later]) == result.element:
                later = scalar(later, result.element)
            if not isinstance(later, Value) or later.type != result.type:
                raise TypeError(f"A variable of type {result.type} changes its type in a loop.")
            self._header.phis.append(_phi(result, [first, later], [self._before, module.block]))
        emit(f"br label %{self._header.label}")


def choose(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`a if condition else b`, where only the chosen side runs."""
    if not isinstance(condition, Scalar):
        return if_true() if condition else if_false()
    join = Join()
    for module.block, side in zip(branch(condition), (if_true, if_false), strict=True):
        join.arrive(side())
    return join.merge()
