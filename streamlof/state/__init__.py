"""The stored format, and a frozen reader of each released version. See docs/snapshots.md."""
