"""Networks that the machine cannot hold."""

import subprocess
import sys

import numpy as np
import pytest

import briskmlp
from briskmlp._engine import memory


@pytest.mark.parametrize("hidden", [(10**6, 10**6), (10**12,), (10**30,)])
def test_a_network_larger_than_any_machine_is_refused(hidden):
    with pytest.raises(ValueError, match="narrower layers"):
        briskmlp.MLPClassifier(hidden).fit(np.eye(4), [0, 1, 0, 1])


@pytest.mark.filterwarnings("ignore")
def test_a_containers_limit_counts_and_lbfgs_needs_more(tmp_path, monkeypatch):
    (limit := tmp_path / "memory.max").write_text(f"{2**27}\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [limit])
    model = briskmlp.MLPClassifier((1000, 1000), max_iter=1).fit(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="1,007,001 weights"):
        model.set_params(solver="lbfgs").fit(np.eye(4), [0, 1, 0, 1])


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the limit")
def test_a_limit_on_the_process_counts():
    script = """
import resource, numpy, briskmlp
model = briskmlp.MLPClassifier((9000, 9000))
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
model.fit(numpy.eye(4), [0, 1, 0, 1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "narrower layers" in done.stderr
