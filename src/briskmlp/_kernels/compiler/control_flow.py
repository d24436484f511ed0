"""Branches and loops on run-time values, in static single assignment form.

Where paths meet, whatever differs between them becomes a phi node. Tuples and lists are taken
apart for that, so a tile's sums can be a plain list.
"""

from collections.abc import Callable, Iterator
from typing import Any

from .arithmetic import Scalar, Value, common_element, scalar
from .ir import BasicBlock, compute, emit, module, new_name

UNSET: Any = object()  # the value of a variable that some path has not set, or set to another type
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


def type_of(tree: Any) -> Any:
    """All that the compiler knows about nested tuples and lists, as a key."""
    if isinstance(tree, tuple | list):
        return type(tree), *map(type_of, tree)
    return tree.kind if isinstance(tree, Value) else tree


def branch(condition: Scalar) -> tuple[BasicBlock, BasicBlock]:
    """End the current block, and return those for a true and a false condition."""
    holds = condition if condition.type == "i1" else condition != 0
    if_true, if_false = BasicBlock(), BasicBlock()
    emit(f"br {holds}, label %{if_true.label}, label %{if_false.label}")
    return if_true, if_false


class Join:
    """A place where paths meet, each with its own version of the same variables."""

    def __init__(self) -> None:
        self._sources: list[BasicBlock] = []
        self._versions: list[Any] = []

    def arrive(self, version: Any) -> None:
        if module.block is not None:
            self._sources.append(module.block)
            self._versions.append(version)
        module.block = None

    def merge(self) -> Any:
        """Go on from here with the one value that each path brought, merged."""
        self._versions = [[version] for version in self._versions]
        return self.merge_each(1)[0]

    def merge_each(self, count: int) -> list[Any]:
        """Go on from here with the `count` variables that each path brought, merged."""
        if len(self._sources) <= 1:
            module.block = self._sources[0] if self._sources else None
            return self._versions[0] if self._sources else [UNSET] * count
        target = BasicBlock()
        merged = [self._merged(target, list(one)) for one in zip(*self._versions, strict=True)]
        for source in self._sources:
            source.lines.append(f"br label %{target.label}")
        module.block = target
        return merged

    def _merged(self, target: BasicBlock, versions: list[Any]) -> Any:
        first = versions[0]
        if all(version is first for version in versions):
            return first
        if all(isinstance(v, tuple | list) and type(v) is type(first) for v in versions):
            if any(len(version) != len(first) for version in versions):
                return UNSET
            items = [self._merged(target, list(column)) for column in zip(*versions, strict=True)]
            return UNSET if any(item is UNSET for item in items) else _rebuilt(first, items)
        if all(isinstance(version, _NUMBER) for version in versions):
            element = common_element(versions)
            for index, module.block in enumerate(self._sources):
                versions[index] = scalar(versions[index], element)
        if not all(isinstance(v, Value) and v.kind == versions[0].kind for v in versions):
            return UNSET
        result = renamed(versions[0])
        target.phis.append(_phi(result, versions, self._sources))
        return result


def _phi(result: Value, versions: list[Value], sources: list[BasicBlock]) -> str:
    pairs = zip(versions, sources, strict=True)
    incoming = ", ".join(f"[{version.name}, %{source.label}]" for version, source in pairs)
    return f"{result.name} = phi {result.type} {incoming}"


class Loop:
    """A loop's header. `variables` are those that its body changes, as a turn finds them.

    One that holds anything but numbers and arrays is left out, so a turn must set it to read it.
    """

    def __init__(self, start: Any, changed: dict[str, Any]) -> None:
        self._start = scalar(start)
        self._initial = {
            name: mapped(at_run_time, value)
            for name, value in changed.items()
            if all(isinstance(leaf, Value | int | float) for leaf in leaves(value))
        }
        self.counter = renamed(self._start)
        self.variables = {name: mapped(renamed, value) for name, value in self._initial.items()}
        self._before, self._header = module.block, BasicBlock()
        emit(f"br label %{self._header.label}")
        module.block = self._header

    def close(self, step: Any, following: dict[str, Any]) -> None:
        """Jump back, with the variables for the next turn, unless every path has left the loop."""
        assert self._before is not None
        turns, sources = [[self._start, *self._initial.values()]], [self._before]
        if module.block is not None:
            counter = compute(f"add nsw {self.counter}, {scalar(step).name}")
            later = [self._kept(name, following.get(name, UNSET)) for name in self.variables]
            turns.append([self.counter.named(counter), *later])
            sources.append(module.block)
            emit(f"br label %{self._header.label}")
            module.block = None
        trees = [self.counter, *self.variables.values()], *turns
        for result, *versions in zip(*map(leaves, trees), strict=True):
            self._header.phis.append(_phi(result, versions, sources))

    def _kept(self, name: str, value: Any) -> Any:
        """A variable's value for the next turn, in the type that it had before the loop."""
        earlier = leaves(self.variables[name])

        def widened(leaf: Any) -> Any:
            if isinstance(like := next(earlier, None), Scalar) and isinstance(leaf, _NUMBER):
                return scalar(leaf, common_element([like, leaf]))
            return leaf

        if type_of(value := mapped(widened, value)) != type_of(self.variables[name]):
            raise TypeError(f"`{name}` changes its type in this loop.")
        return value


def choose(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`a if condition else b`, where only the chosen side runs."""
    if not isinstance(condition, Scalar):
        return if_true() if condition else if_false()
    join = Join()
    for module.block, side in zip(branch(condition), (if_true, if_false), strict=True):
        join.arrive(side())
    if (result := join.merge()) is UNSET:
        raise TypeError("The two sides of this expression differ in type.")
    return result


def short_circuit(stops_at: bool, first: Any, second: Callable[[], Any]) -> Any:
    """`first or second` if it stops at True, and `first and second` if at False."""
    kept = stops_at if isinstance(first, Scalar) and first.type == "i1" else first
    return choose(first, lambda: kept, second) if stops_at else choose(first, second, lambda: kept)
