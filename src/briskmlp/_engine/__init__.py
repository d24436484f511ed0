"""Running a network on the compiled kernels: memory layout, buffers and threads."""
