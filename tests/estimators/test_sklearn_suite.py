"""scikit-learn's own checks, run from the installed package on our classes."""

import subprocess
import sys

import pytest
from sklearn.utils.estimator_checks import check_estimator

from briskmlp import MLPClassifier, MLPRegressor

PRIVATE = ["test_gradient"]  # calls a private method of theirs

RUNNER = """
import sys, pytest, sklearn.neural_network as theirs, briskmlp
theirs.MLPClassifier, theirs.MLPRegressor = briskmlp.MLPClassifier, briskmlp.MLPRegressor
from sklearn.neural_network.tests import test_mlp
assert test_mlp.MLPClassifier is briskmlp.MLPClassifier
sys.exit(pytest.main([test_mlp.__file__, "-q", "-p", "no:cacheprovider", "-k", sys.argv[1]]))
"""


def test_their_mlp_tests_pass_on_our_classes(tmp_path):
    selection = " and ".join(f"not {name}" for name in PRIVATE)
    result = subprocess.run(
        [sys.executable, "-c", RUNNER, selection], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    assert int(result.stdout.splitlines()[-1].split()[0]) >= 53


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [MLPClassifier(), MLPRegressor()], ids=repr)
def test_check_estimator_without_exemptions(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
