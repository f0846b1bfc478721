"""Outlier factors, thresholds and explanations, read from a neighbour graph."""
