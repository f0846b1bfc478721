"""A sliding window of rows, and its exact neighbour graph."""
