"""Translated functions against the same functions run by Python."""

import numpy as np
import pytest

from briskmlp._kernels.compiler.frontend import inlined, kernel
from briskmlp._kernels.compiling import EntryPoint


def collatz(limit, out):
    longest = 0
    for start in range(limit, 0, -1):
        if start % 7 == 0 or not start % 5:
            continue
        pair = start, 0
        while True:
            if pair[0] == 1:
                break
            pair = pair[0] // 2 if pair[0] % 2 == 0 else 3 * pair[0] + 1, pair[1] + 1
        mean = pair[1] / start if start > 3 and start < 20 else 1
        for offset, factor in (0, 1.0), (1, -0.5):
            out[2 * (start - 1) + offset] = min(mean * factor, 2)
        longest = max(longest, pair[1])
        if longest > 110:
            return -start
    return longest


@pytest.mark.parametrize("limit", [0, 1, 26, 30])
def test_control_flow_means_what_it_does_in_python(limit):
    ours, theirs = np.zeros(60), np.zeros(60)
    assert EntryPoint(collatz)(limit, ours) == collatz(limit, theirs)
    np.testing.assert_array_equal(ours, theirs)


@kernel
def _count(calls):
    calls[0] += 1


@inlined
def _counted(calls, result):
    _count(calls)
    return result


def short_circuits(calls, number):
    return 1 if number > 0 and _counted(calls, number > 5) else 0


def test_only_the_chosen_side_runs():
    calls, compiled = np.zeros(1, np.int64), EntryPoint(short_circuits)
    assert [compiled(calls, number) for number in (0, 3, 9)] == [0, 0, 1]
    assert calls[0] == 2


def widens(count):
    total = 0
    for _ in range(count):
        total += 0.5


def test_what_cannot_be_translated_is_refused():
    with pytest.raises(TypeError, match="changes its type"):
        EntryPoint(widens)(3)
    with pytest.raises(TypeError, match="C-ordered"):
        EntryPoint(collatz)(3, np.zeros(60)[::2])
