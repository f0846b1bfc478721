"""The errors that callers may want to tell apart."""


class BadRow(ValueError):
    """A row that cannot be scored or learnt. The model is as it was before the call."""


class SnapshotError(ValueError):
    """A snapshot or checkpoint that is damaged, from a newer release, or made with other settings."""
