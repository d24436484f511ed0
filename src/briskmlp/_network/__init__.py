"""A network as plain data, and its mathematics in NumPy."""
