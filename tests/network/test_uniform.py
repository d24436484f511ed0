import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from briskmlp._kernels.uniform import uniform


@pytest.mark.parametrize("used", [0, 1, 623, 1000])
def test_uniform_is_numpys(used):
    ours, theirs = np.random.RandomState(used), np.random.RandomState(used)
    for rng in ours, theirs:
        rng.randint(2**31, size=used)
    found, expected = uniform(ours, -0.3, 0.3, (3001, 97)), theirs.uniform(-0.3, 0.3, (3001, 97))
    assert_allclose(found, expected, rtol=0, atol=1e-16)  # NumPy's own may fuse, on Arm
    assert_array_equal(ours.permutation(999), theirs.permutation(999))
