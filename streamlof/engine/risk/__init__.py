"""Entities' kernels: habits, runs, what fraud looks like, and the risk that labels leave on an entity."""
