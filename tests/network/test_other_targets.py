"""The kernel tests again, compiled for other CPUs and with every access checked."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from briskmlp._kernels.compiler.host import VECTOR_BYTES

ROOT = Path(__file__).parents[2]
OTHER_UNIT = "32x16" if VECTOR_BYTES == 64 else "64x32"  # AVX2 or AVX-512
TARGETS = {
    "generic": ({"BRISKMLP_CPU_NAME": "generic"}, "float32 or (float64 and not (sparse or table))"),
    "other-width": ({"_BRISKMLP_VECTOR_UNIT": OTHER_UNIT}, "float32 and not sparse"),
}


def checked(*arguments, **environment):
    environment = os.environ | {"BRISKMLP_BOUNDSCHECK": "1"} | environment
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("target", TARGETS)
def test_kernels_match_the_reference(target):
    environment, selection = TARGETS[target]
    arguments = ["-q", "-p", "no:cacheprovider", "tests/network/test_engine.py", "-k", selection]
    result = checked("-m", "pytest", *arguments, **environment)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr


def test_the_bounds_check_catches_a_vector_that_overhangs(tmp_path):
    script = tmp_path / "overhang.py"
    script.write_text("""
import numpy as np
from briskmlp._kernels.compiler.host import lane_count
from briskmlp._kernels.compiler.arithmetic import total
from briskmlp._kernels.compiler.values import load
from briskmlp._kernels.compiling import EntryPoint

@EntryPoint
def read(array, offset):
    return int(total(load(array + offset)))

numbers = np.ones(lane_count(float) + 1)
print(read(numbers, 1) == lane_count(float))
read(numbers, 2)
""")
    result = checked(script, BRISKMLP_CACHE_DIR=str(tmp_path))
    assert result.stdout == "True\n"
    assert "IndexError: a kernel reached outside its array" in result.stderr
