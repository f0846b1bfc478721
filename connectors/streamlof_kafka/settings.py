"""What the service reads, writes and is called. Imports nothing heavy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .errors import ServiceError

RECORD_KEY = "(record key)"
"""The field under which a model sees the record's own key: `PerKey(detector, key=RECORD_KEY)`."""

COMPRESSIONS = ("lz4", "zstd", "snappy", "gzip", "none")

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


def split_servers(text: str) -> list[str]:
    """Each HOST:PORT in a list, without the protocol that Java's clients allow before it."""
    servers = [re.sub(r"(?i)^(SASL_)?(SSL|PLAINTEXT)://", "", server.strip()) for server in text.split(",")]
    for server in servers:
        address = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d+))?", server)
        if not address or int(address[1] or 0) > 65535:
            raise ServiceError("the bootstrap servers must be HOST:PORT, with commas between several")
    return servers


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a `ScoringService`, apart from its model. Times are in seconds.

    `security` holds client properties such as `sasl.username`; `STREAMLOF_KAFKA_*` variables override them.
    `decimals` gives the scale of each field that holds a decimal in base64 and has no schema to say so.
    """

    bootstrap_servers: str
    input: str
    output: str
    group: str
    alerts: str | None = None
    incidents: str | None = None
    control: str | None = None
    dead_letters: str | None = None
    state: str | None = None
    from_latest: bool = False
    schema_registry: str | None = field(default=None, repr=False)  # a URL can hold a login
    debezium: bool = False
    decimals: Mapping[str, int] = field(default_factory=dict)
    compression: str = "lz4"
    max_delay: float = 5
    checkpoint_interval: float = 60
    session_timeout: float = 8
    transaction_timeout: float = 120
    metrics_port: int | None = None
    metrics_host: str = "127.0.0.1"
    security: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        split_servers(self.bootstrap_servers)
        if self.compression not in COMPRESSIONS:
            raise ServiceError(f"the compression must be one of {', '.join(COMPRESSIONS)}")
        if not all(type(scale) is int and abs(scale) <= 100 for scale in self.decimals.values()):
            raise ServiceError("the scale of a decimal must be a whole number, up to 100")
        if not self.group:
            raise ServiceError("the group needs a name")
        for name in ("max_delay", "checkpoint_interval", "session_timeout", "transaction_timeout"):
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
        return split_servers(self.bootstrap_servers)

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
    def seed_topic(self) -> str:
        return f"{self.state_topic}-seed"

    @property
    def topics(self) -> dict[str, str]:
        """Every topic in use, by its role."""
        return {
            "input": self.input,
            "output": self.output,
            **{role: name for role in ("alerts", "incidents", "control") if (name := getattr(self, role))},
            "dead-letter": self.dead_letter_topic,
            "state": self.state_topic,
            "progress": self.progress_topic,
            "seed": self.seed_topic,
        }

    def transactional_id(self, partition: int) -> str:
        return f"{self.group}-{self.input}-{partition}"
