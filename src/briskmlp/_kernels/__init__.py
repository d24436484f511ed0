"""Kernels on explicit vectors. They check no shapes: `_engine` does, before each call."""
