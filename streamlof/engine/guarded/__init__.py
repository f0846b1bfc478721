"""StreamLOF's recipe."""
