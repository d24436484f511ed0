"""A fitted tabular model as plain data: its encoder, its networks and its target."""
