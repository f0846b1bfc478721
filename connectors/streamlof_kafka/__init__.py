"""Score a Kafka topic, with exactly one result for each record. Needs the `kafka` extra."""

from typing import TYPE_CHECKING, Any

from .errors import ServiceError
from .settings import RECORD_KEY, Settings

if TYPE_CHECKING:
    from .service import ScoringService

__all__ = ["RECORD_KEY", "ScoringService", "ServiceError", "Settings"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: `streamlof --help` imports this package, with or without the extra.
    if name == "ScoringService":
        from .service import ScoringService

        return ScoringService
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
