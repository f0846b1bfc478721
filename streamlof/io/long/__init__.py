"""Long tables, with one row for each reading: (time, tag, value)."""
