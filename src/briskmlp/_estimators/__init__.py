"""The scikit-learn estimators: they validate, configure, call training and publish attributes."""
