"""The resize, which Numba compiles to vector instructions."""
