"""The errors that callers may want to tell apart."""


class BadRow(ValueError):
    """A row that cannot be scored or learnt. The call has taught the model no value."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # the one to blame, if any


class SnapshotError(ValueError):
    """A snapshot or checkpoint that is damaged, from a newer release, or made with other settings."""
