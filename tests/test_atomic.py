"""Replacing a file on a full disk, and after a kill."""

import errno
import os
import subprocess
import sys

import pytest

from briskmlp._atomic import replacing


def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path):
    path = tmp_path / "model.mlp"
    path.write_text("old")
    with pytest.raises(OSError, match=r"model\.mlp"), replacing(path):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_only_abandoned_scratch_files_are_cleared(tmp_path):
    abandoned, other = tmp_path / ".0123456789ab.partial.csv", tmp_path / ".notes.partial.csv"
    for file in (abandoned, other):
        file.touch()
        os.utime(file, (0, 0))
    with replacing(tmp_path / "a.csv"), replacing(tmp_path / "b.csv"):
        pass
    assert {file.name for file in tmp_path.iterdir()} == {"a.csv", "b.csv", other.name}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.parquet").write_text("old")
    script = (
        "import os, polars; from briskmlp._files.writing import opened\n"
        "with opened('out.parquet', 'parquet') as write:\n"
        "    write(polars.DataFrame({'a': [1]})); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
