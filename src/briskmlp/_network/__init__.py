"""A network's shape and parameters, and the checked way to run the kernels on them."""
