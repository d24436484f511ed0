"""Numba kernels on explicit vectors. They check no shapes: `_network` does, before each call."""
