"""Score a Spark DataFrame, batch or streaming, with one model for each key. Needs the `spark` extra."""

from .dataframe import detect

__all__ = ["detect"]
