"""Benchmarks. Run them through make, with nothing else on the machine."""

import os
import sys

# Some machines hold NumPy's BLAS to narrow vectors, which would weaken every peer. It reads these
# as it loads, and a process that a benchmark starts has the same arguments.
if "--avx2" not in sys.argv:
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
