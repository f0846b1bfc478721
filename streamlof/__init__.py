"""Exact sliding-window outlier detection for streams."""
