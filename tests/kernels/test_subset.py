"""The compiler's law: a function means what it does in Python, or is refused with its line."""

import math
import random
import runpy
import textwrap

import numpy as np
import pytest

from briskmlp._kernels.compiler.syntax import CompileError
from briskmlp._kernels.compiling import EntryPoint
from tests.kernels.programs import DOUBTFUL, PARAMETERS, SLOTS, Writer

SPECIAL = 0.0, math.nan, math.inf, -1.5, 0.25, 3.0
HEAD = """\
from briskmlp._kernels.compiler.frontend import inlined, kernel
from briskmlp._kernels.compiler.values import load, store
late = 5
def grow(items): items[0].append(1)
@kernel
def gives(a): return a
"""


def defined(source, folder):
    (path := folder / "probe.py").write_text(source)
    return runpy.run_path(str(path))["probe"]


def with_body(body):
    return f"{HEAD}def probe({PARAMETERS}):\n{textwrap.indent(body, '    ')}\n"


def assert_agrees(source, folder):
    function, rng = defined(source, folder), random.Random(0)
    compiled = EntryPoint(function)
    for _ in range(40):
        arguments = *rng.choices(range(-9, 10), k=2), *rng.choices(SPECIAL, k=2)
        ours, theirs = np.zeros(SLOTS), [0.0] * SLOTS
        result = compiled(*arguments, ours)
        assert result == (function(*arguments, theirs) or 0), (arguments, source)
        np.testing.assert_array_equal(ours, theirs, f"{arguments}\n{source}")


def check_generated(seed, folder):
    writer = Writer(seed)
    try:
        assert_agrees(writer.function("probe"), folder)
    except CompileError:
        if not writer.is_doubtful:
            raise


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_generated_functions_agree_with_python(first, tmp_path_factory):
    for seed in range(first, first + 20):
        check_generated(seed, tmp_path_factory.mktemp("probe"))


@pytest.mark.parametrize(
    "body",
    [
        "out[0], out[1] = x or y, x and y\nreturn (a or b) * 100 + (a and b)",
        "out[0], out[1] = min(x, y), max(x, y)\nreturn (x != y) + 2 * (not x)",
        "out[0], out[1], out[2], out[3] = a // 4, a % 4, a // -3, a % (b or 7)\nreturn a >> 1",
        "return (a >> b + 60) + (1 << b + 9) + 50 // (a or 1)",
        "return ((a > 0) + (b > 0)) * 10 + ((a > 0) < (b > 0)) - (a > b)",
        "for k in range(a, b, -2 if a > b else 3):\n    x += k\nout[0] = x",
        "for k in 1, 2, 3:\n    if k == a:\n        continue\n    if k == b:\n        break\n"
        "    out[k] = 1",
        "for k in range(a):\n    return k + 3\nreturn b",
        "while True:\n    a += 4\n    if a > b:\n        return a",
    ],
)
def test_what_is_translated(body, tmp_path):
    assert_agrees(with_body(body), tmp_path)


@pytest.mark.parametrize("body", DOUBTFUL)
def test_each_doubtful_statement_is_refused(body, tmp_path):
    body = body.format(I="a", F="x", C="a > b")
    with pytest.raises(CompileError, match=r"probe.py, line \d+: "):
        assert_agrees(with_body(f"pair = [a, b]\n{body}\nreturn a + 20 * b"), tmp_path)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("for k in range(a):\n    late = k\nreturn late #", "`late` is not set"),
        ("if a:\n    return 1 #", "one type on every path"),
        ("for k in range(a): #\n    b += 0.5", "`b` changes its type"),
        ("grow(([1],)) #", "list cannot be changed"),
        ("if 0:\n    f = lambda: 1 #", "Lambda"),
        ("try: #\n    pass\nfinally:\n    pass", "Try"),
        ("return x #", "integer is needed"),
        ("out[x] = 1 #", "integer is needed"),
        ("return a + 2**64 #", "does not fit"),
        ("for number in out: #\n    pass", "Span"),
        ("return out == out #", "Span"),
        ("return len(out if a else out + 1) #", "shape"),
        ("if load(out) > 0: #\n    return 1", "Mask"),
        ("store(out, load(out).view('i64')) #", "cannot take"),
        ("load(out).view('i64') * 0.5 #", "cannot hold a float"),
    ],
)
def test_a_refusal_names_the_line_and_the_reason(body, reason, tmp_path):
    source = with_body(body)
    [line] = [n for n, text in enumerate(source.splitlines(), 1) if text.endswith("#")]
    with pytest.raises(CompileError, match=f"line {line}: .*{reason}"):
        EntryPoint(defined(source, tmp_path))(1, 2, 1.0, 2.0, np.zeros(SLOTS))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (f"{HEAD}def probe(a, b):\n    return gives(a)", "returns nothing"),
        ("def probe(a, b=1):\n    pass", "no defaults"),
        ("def outer(c):\n    def inner(a, b): c\n    return inner\nprobe = outer(1)", "top of"),
        ("def probe(a, b):\n    c = a if a[0] else b", "differ in type"),
    ],
)
def test_functions_that_are_refused(source, reason, tmp_path):
    with pytest.raises(CompileError, match=reason):
        EntryPoint(defined(source, tmp_path))(np.zeros(1), np.zeros(1, np.int64))
