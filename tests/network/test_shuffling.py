import numpy as np
import pytest

from briskmlp._kernels.shuffling import shuffle


@pytest.mark.parametrize("count", [0, 1, 401, 402, 1024, 1025, 4097, 100_003])
@pytest.mark.parametrize("generator", [np.random.MT19937, np.random.PCG64])
def test_it_is_numpys_shuffle_and_leaves_the_same_stream(count, generator):
    rngs = [np.random.RandomState(generator(count)) for _ in range(2)]
    ours, theirs = np.arange(count), np.arange(count)
    shuffle(ours, rngs[0])
    rngs[1].shuffle(theirs)
    np.testing.assert_array_equal(ours, theirs)
    assert rngs[0].rand() == rngs[1].rand()
