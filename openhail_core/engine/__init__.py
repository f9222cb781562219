"""An episode's state and the compiled kernels that advance it."""
