"""Columns derived from free text. Only their fitting needs SciPy and scikit-learn."""
