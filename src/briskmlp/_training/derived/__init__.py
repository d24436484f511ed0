"""Finding and fitting derived columns, so that no target leaks into held-out rows."""
