"""Benchmarks. Run them through make, with nothing else on the machine."""
