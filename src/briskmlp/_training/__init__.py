"""Training a tabular model from any source of rows. `fit.fit_model` is the way in."""
