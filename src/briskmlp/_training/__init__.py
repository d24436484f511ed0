"""Training: `fit.fit_model` for tables, from any source of rows, on the one loop in `loop`."""
