"""The kernel cache, tried on copies of the package with the smallest kernel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import briskmlp
from briskmlp._cli.main import main
from briskmlp._kernels.compiler import cache, host
from briskmlp._kernels.compiling import EntryPoint

SCRIPT = """
import sys
import numpy as np
from briskmlp._kernels.compiler import host
compile = host.object_code
host.object_code = lambda text: print("compiled") or compile(text)
if "read-only" in sys.argv:  # permissions would not stop root
    import pathlib
    def refuse(*arguments, **options):
        raise OSError(30, "Read-only file system")
    for name in "mkdir", "touch", "write_bytes", "write_text":
        setattr(pathlib.Path, name, refuse)
from briskmlp._kernels.shuffling import shuffle
ours, theirs = np.arange(3000), np.arange(3000)
shuffle(ours, np.random.RandomState(0))
np.random.RandomState(0).shuffle(theirs)
assert (ours == theirs).all()
"""


def installed(folder):
    """A copy of the package, with new file times."""
    options = {"ignore": shutil.ignore_patterns("__pycache__"), "copy_function": shutil.copy}
    shutil.copytree(Path(briskmlp.__file__).parent, folder / "briskmlp", **options)
    return folder


@pytest.fixture
def install(tmp_path):
    return installed(tmp_path / "first")


def start(install, *arguments, **settings):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_CACHE_DIR")}
    environment |= {"XDG_CACHE_HOME": str(install / "home/cache"), **settings}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", SCRIPT, *arguments]
    return subprocess.Popen(command, cwd=install, env=environment, **pipes)


def compiled(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return out == "compiled\n"


def upgrade(install):
    with (install / "briskmlp/_kernels/compiler/values.py").open("a") as source:
        source.write("# a later release\n")


def test_racing_damaged_read_only_and_outdated_caches(install):
    folder = install / "briskmlp/_kernels/__pycache__"
    assert any([compiled(process) for process in (start(install), start(install))])  # noqa: C419
    [file] = folder.rglob("*.o")
    file.write_bytes(file.read_bytes()[:500])
    assert compiled(start(install))
    assert not compiled(start(install, "read-only"))

    upgrade(install)
    os.utime(file.parent, (0, 0))
    assert compiled(start(install))
    assert not file.exists()


def test_installations_share_a_folder_and_prune_only_what_none_uses(install, tmp_path):
    other, shared = installed(tmp_path / "second"), {"BRISKMLP_CACHE_DIR": str(tmp_path / "cache")}
    assert compiled(start(install, **shared))
    [file] = (tmp_path / "cache").rglob("*.o")
    os.utime(file.parent, (0, 0))
    assert not compiled(start(other, **shared))
    upgrade(other)
    assert compiled(start(other, **shared))
    assert file.exists()


def test_an_install_that_cannot_be_written_to(install):
    # Files in the folders' places stop root too.
    (install / "briskmlp/_kernels/__pycache__").touch()
    assert compiled(start(install))
    assert not compiled(start(install))
    shutil.rmtree(install / "home")
    (install / "home").touch()
    assert compiled(start(install))


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """A file in a cache of its own, written under a umask that hides nothing."""
    monkeypatch.setenv("BRISKMLP_CACHE_DIR", str(tmp_path / "cache"))
    umask = os.umask(0)
    try:
        folder = cache.write("kernel.o", b"code")
    finally:
        os.umask(umask)
    assert cache.read("kernel.o") == (b"code", folder)
    [file] = folder.rglob("*.o")
    return file


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize(("level", "mode"), [(0, 0o664), (1, 0o775), (2, 0o757), (3, 0o777)])
def test_code_is_not_loaded_from_where_others_can_write(cached, level, mode):
    [cached, *cached.parents][level].chmod(mode)
    assert cache.read("kernel.o") is None
    is_replaced = cache.write("kernel.o", b"new") is not None
    assert is_replaced == (cache.read("kernel.o") is not None) == (level == 0)


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can give a file away")
def test_code_of_another_user_is_not_loaded(cached):
    os.chown(cached, 54321, -1)
    assert cache.read("kernel.o") is None


def test_a_file_serves_one_kernel_and_one_kind_of_python(cached, monkeypatch):
    cached.rename(cached.with_name("other.o"))
    assert cache.read("other.o") is None
    name = cache.file_name("run", ())
    monkeypatch.setattr(cache, "DATA_OFFSET", cache.DATA_OFFSET + 16)
    assert cache.file_name("run", ()) != name


@pytest.mark.skipif(not host.IS_X86, reason="names x86 CPUs")
def test_a_chosen_cpu_has_its_own_features_whatever_the_hardware_is_called():
    script = """
import os, platform, runpy, sys
platform.machine = lambda: "ARM64"
for choice in "nehalem:", "haswell:", "znver4:", "znver4:-avx512f", "x86-64:+avx2", "unheard-of:":
    name, features = choice.split(":")
    os.environ.pop("BRISKMLP_CPU_FEATURES", None)
    os.environ["BRISKMLP_CPU_NAME"] = name
    if features:
        os.environ["BRISKMLP_CPU_FEATURES"] = features
    host = runpy.run_path(sys.argv[1])
    print(host["VECTOR_BYTES"], int(host["HAS_BFLOAT16"]), end="; ")
"""
    done = subprocess.run([sys.executable, "-c", script, host.__file__], capture_output=True)
    assert done.stdout == b"16 0; 32 0; 64 1; 32 0; 32 0; 16 0; ", done.stderr


@pytest.mark.filterwarnings("ignore")
def test_the_compile_command_leaves_no_fit_anything_to_compile(monkeypatch):
    assert main(["compile"]) == 0
    monkeypatch.setattr(EntryPoint, "_compile", None)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(500, 600)), rng.integers(3, size=500)
    for given in x, x.astype(np.float32), scipy.sparse.csr_array(x):
        for options in {"batch_size": 1}, {"solver": "lbfgs"}, {"precision": "bfloat16"}:
            hidden = (500, 4) if "precision" in options else (4,)
            model = briskmlp.MLPClassifier(hidden, max_iter=1, **options).fit(given, y)
            assert [len(model.predict(given[:rows])) for rows in (1, 500)] == [1, 500]
