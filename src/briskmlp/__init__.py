"""Multi-layer perceptrons for tables."""
