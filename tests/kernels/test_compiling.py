"""The kernel cache, tried on a copy of the package with the smallest kernel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import briskmlp

SCRIPT = """
import sys
sys.stderr.isatty = lambda: True
import numpy as np
from briskmlp._network.shuffling import shuffle
ours, theirs = np.arange(3000), np.arange(3000)
shuffle(ours, np.random.RandomState(0))
np.random.RandomState(0).shuffle(theirs)
print((ours == theirs).all())
"""


@pytest.fixture
def install(tmp_path):
    package = Path(briskmlp.__file__).parent
    shutil.copytree(package, tmp_path / "briskmlp", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def start(install):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(install / "home"), "XDG_CACHE_HOME": str(install / "home/cache")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], cwd=install, env=environment, **pipes)


def compiled(process):
    out, err = process.communicate(timeout=120)
    assert out == "True\n", err
    return "compiling kernels" in err


def test_racing_damaged_and_outdated_caches(install):
    kernels = install / "briskmlp/_kernels"
    assert any([compiled(process) for process in (start(install), start(install))])  # noqa: C419
    assert not compiled(start(install))

    for file in kernels.glob("__pycache__/*.nb?"):
        file.write_bytes(file.read_bytes()[:50])
    assert compiled(start(install))
    assert not compiled(start(install))

    with (kernels / "values.py").open("a") as callee:
        callee.write("# a later release\n")
    assert compiled(start(install))


def test_an_install_that_cannot_be_written_to(install):
    # Files in the folders' places stop root too, as permissions would not.
    (install / "briskmlp/_kernels/__pycache__").touch()
    assert compiled(start(install))
    assert not compiled(start(install))
    shutil.rmtree(install / "home")
    (install / "home").touch()
    assert compiled(start(install))
