"""Compiled kernels and the arrays they own. Nothing outside this package imports numba."""
