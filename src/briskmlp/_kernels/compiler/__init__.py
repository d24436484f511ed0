"""From the kernels' Python to machine code: values, control flow, LLVM, and a cache on disk."""
