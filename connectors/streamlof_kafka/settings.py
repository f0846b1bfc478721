"""What the service reads, writes and is called. Imports nothing heavy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .errors import ServiceError

RECORD_KEY = "(record key)"
"""The field under which a model sees the record's own key: `PerKey(detector, key=RECORD_KEY)`."""

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a `ScoringService`, apart from its model. Times are in seconds.

    `security` holds client properties such as `sasl.username`; `STREAMLOF_KAFKA_*` variables override them.
    """

    bootstrap_servers: str
    input: str
    output: str
    group: str
    alerts: str | None = None
    dead_letters: str | None = None
    state: str | None = None
    from_latest: bool = False
    checkpoint_interval: float = 60
    session_timeout: float = 8
    transaction_timeout: float = 120
    metrics_port: int | None = None
    metrics_host: str = "127.0.0.1"
    security: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for server in self.servers:
            address = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d+))?", server)
            if not address or int(address[1] or 0) > 65535:
                raise ServiceError("the bootstrap servers must be HOST:PORT, with commas between several")
        if not self.group:
            raise ServiceError("the group needs a name")
        for name in ("checkpoint_interval", "session_timeout", "transaction_timeout"):
            if not getattr(self, name) > 0:
                raise ServiceError(f"the {name.replace('_', ' ')} must be more than 0 seconds")
        roles: dict[str, str] = {}
        for role, topic in self.topics.items():
            if not _TOPIC_NAME.fullmatch(topic):
                raise ServiceError(
                    f"{topic!r} cannot name the {role} topic: use up to 249 letters, digits, '.', '_' and '-'"
                )
            if roles.setdefault(topic, role) != role:
                why = "the service would read its own output" if topic == self.input else "each needs its own"
                raise ServiceError(f"{topic!r} is both the {roles[topic]} and the {role} topic: {why}")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap_servers.split(",")]

    @property
    def dead_letter_topic(self) -> str:
        return self.dead_letters or f"{self.group}-{self.input}-dead-letters"

    @property
    def state_topic(self) -> str:
        return self.state or f"{self.group}-{self.input}-state"

    @property
    def progress_topic(self) -> str:
        return f"{self.state_topic}-progress"

    @property
    def topics(self) -> dict[str, str]:
        """Every topic in use, by its role."""
        return {
            "input": self.input,
            "output": self.output,
            **({"alerts": self.alerts} if self.alerts else {}),
            "dead-letter": self.dead_letter_topic,
            "state": self.state_topic,
            "progress": self.progress_topic,
        }

    def transactional_id(self, partition: int) -> str:
        return f"{self.group}-{self.input}-{partition}"
