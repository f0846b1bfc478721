"""Checks the cluster and the input topic, and creates or checks the other topics."""

import itertools
import logging
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from .errors import ServiceError
from .settings import Settings

log = logging.getLogger(__name__)

# Room for a result without its event, or a dead letter without its value.
_SMALLEST_LIMIT = 32 << 10
_USUAL_LIMIT = 1 << 20
_LARGEST_RECORD = 8 << 20
_COMPACTION = {
    # The open segment is never compacted, so its size bounds the stale records that a restore must read.
    "segment.bytes": 64 << 20,
    # This bounds how long an erased key stays on the brokers' disks.
    "max.compaction.lag.ms": 86_400_000,
}
_REFUSED_SETTINGS = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
    errors.InvalidRequestError,
)
_INTERNAL_TOPICS = {
    "__transaction_state": ("transaction.state.log.replication.factor", "transaction.state.log.min.isr"),
    "__consumer_offsets": ("offsets.topic.replication.factor",),
}


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    partitions: int
    record_limit: int
    cleanup: frozenset[str]


@dataclass(frozen=True)
class Topics:
    input: Topic
    output: Topic
    alerts: Topic | None
    incidents: Topic | None
    control: Topic | None
    dead_letters: Topic
    state: Topic
    progress: Topic
    seed: Topic | None

    @property
    def all(self) -> list[Topic]:
        return [topic for topic in vars(self).values() if topic]

    @property
    def smallest_limit(self) -> int:
        return min(topic.record_limit for topic in self.all if topic not in (self.input, self.control))


def prepare_topics(admin: KafkaAdminClient, settings: Settings, seeding: bool = False) -> Topics:
    source = describe_input(admin, settings)
    if "compact" in source.cleanup:
        raise ServiceError(
            f"the input topic {source.name!r} is compacted, so a replay after a crash could miss records: "
            "set its cleanup.policy to delete, or copy it to a topic that has that policy"
        )

    def plain(name: str | None) -> Topic | None:
        return _ensure(admin, name, source.partitions, "delete", {}) if name else None

    def compacted(name: str, partitions: int) -> Topic:
        return _ensure(admin, name, partitions, "compact", _COMPACTION)

    # A dead letter is its record and a few headers, so it needs a little more room than the input has.
    roomy = {"max.message.bytes": min(source.record_limit + _SMALLEST_LIMIT, _LARGEST_RECORD)}
    # Asking for a topic by name is an error without a permission on it, which most groups need not have.
    seeded = seeding or settings.seed_topic in admin.list_topics()
    topics = Topics(
        input=source,
        output=_ensure(admin, settings.output, source.partitions, "delete", {}),
        alerts=plain(settings.alerts),
        incidents=plain(settings.incidents),
        control=prepare_control(admin, settings.control) if settings.control else None,
        dead_letters=_ensure(admin, settings.dead_letter_topic, 1, "delete", roomy),
        state=compacted(settings.state_topic, source.partitions),
        progress=compacted(settings.progress_topic, 1),
        seed=compacted(settings.seed_topic, 1) if seeded else None,
    )
    if topics.state.partitions != source.partitions:
        raise ServiceError(
            f"the input topic {source.name!r} has {source.partitions} partitions and the state topic has "
            f"{topics.state.partitions}, so keys no longer meet their models. {start_afresh(settings)}"
        )
    return topics


def prepare_control(admin: KafkaAdminClient, name: str) -> Topic:
    topic = _ensure(admin, name, 1, "delete", {})
    if topic.partitions != 1:
        raise ServiceError(f"the control topic {name!r} must have one partition, to keep commands in order")
    return topic


def describe_input(admin: KafkaAdminClient, settings: Settings) -> Topic:
    if topic := describe(admin, settings.input):
        return topic
    raise ServiceError(f"the input topic {settings.input!r} does not exist at {settings.bootstrap_servers}")


def check_internal_topics(admin: KafkaAdminClient) -> None:
    """A cluster with too few brokers to create these topics only ever says to try again."""
    brokers = admin.describe_cluster()["brokers"]
    try:
        resource = ConfigResource("BROKER", str(brokers[0]["broker_id"]))
        [configs] = admin.describe_configs([resource], config_filter="all")["broker"].values()
        existing = admin.list_topics()
    except (errors.KafkaError, KeyError):  # managed services, and most logins, may not ask
        return
    wanted = {
        name: int(configs[name]["value"])
        for topic, names in _INTERNAL_TOPICS.items()
        for name in names
        if name in configs and (topic not in existing or name.endswith("min.isr"))
    }
    if too_high := [name for name, count in wanted.items() if count > len(brokers)]:
        raise ServiceError(
            f"this cluster of {len(brokers)} broker(s) cannot run transactions: add brokers, or start them "
            f"with {', '.join(f'{name}={len(brokers)}' for name in too_high)}"
        )


def start_afresh(settings: Settings) -> str:
    return (
        f"To go on from the same offsets with new models, stop the group and delete the topic "
        f"{settings.state_topic!r}; to score the topic again, use a new group."
    )


def state_deleted(settings: Settings) -> ServiceError:
    return ServiceError(
        f"the state topic {settings.state_topic!r} was deleted while the service ran, and the saved models "
        "with it. Start the service again to go on from the same offsets with new models."
    )


def describe(admin: KafkaAdminClient, name: str) -> Topic | None:
    [metadata] = admin.describe_topics([name])
    error = errors.for_code(metadata["error_code"])
    if error is errors.UnknownTopicOrPartitionError:
        return None
    if error is not errors.NoError:
        raise error(name)
    described = admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")
    configs: dict[str, Any] = {key: entry["value"] for key, entry in described["topic"][name].items()}
    if not configs:  # the client drops the error code
        if "DESCRIBE_CONFIGS" in (metadata.get("authorized_operations") or ["DESCRIBE_CONFIGS"]):
            raise errors.LeaderNotAvailableError(name)
        raise ServiceError(f"the service needs the DescribeConfigs permission on the topic {name!r}")
    return Topic(
        name,
        str(metadata.get("topic_id")),
        len(metadata["partitions"]),
        min(int(configs.get("max.message.bytes") or _USUAL_LIMIT), _LARGEST_RECORD),
        frozenset(
            policy.strip().lower() for policy in (configs.get("cleanup.policy") or "delete").split(",")
        ),
    )


def _ensure(
    admin: KafkaAdminClient, name: str, partitions: int, policy: str, wishes: dict[str, int]
) -> Topic:
    topic = describe(admin, name) or _create(admin, name, partitions, policy, wishes)
    if topic.cleanup != {policy}:
        raise ServiceError(f"the topic {name!r} would lose records: set its cleanup.policy to {policy}")
    if topic.record_limit < _SMALLEST_LIMIT:
        raise ServiceError(f"the topic {name!r} needs a max.message.bytes of at least {_SMALLEST_LIMIT}")
    return topic


def _create(
    admin: KafkaAdminClient, name: str, partitions: int, policy: str, wishes: dict[str, int]
) -> Topic:
    """With as many of the wishes as the cluster grants: each managed service refuses some."""
    # The cluster's default is often one replica, which would lose the models with one disk.
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    choices = [kept for size in range(len(wishes), -1, -1) for kept in itertools.combinations(wishes, size)]
    for factor, kept in itertools.product((replicas, -1), choices):
        configs = {"cleanup.policy": policy} | {wish: str(wishes[wish]) for wish in kept}
        request = {name: {"num_partitions": partitions, "replication_factor": factor, "configs": configs}}
        [answer] = admin.create_topics(request, raise_errors=False)["topics"]
        if (error := errors.for_code(answer["error_code"])) not in _REFUSED_SETTINGS:
            break
    if error is errors.NoError:
        log.info("Created the topic %s", name)
    elif error is not errors.TopicAlreadyExistsError:
        raise ServiceError(
            f"cannot create the topic {name!r} ({answer['error_message'] or error.__name__}): "
            f"create it with {partitions} partition(s) and cleanup.policy={policy}"
        )
    admin.wait_for_topics([name])
    if topic := describe(admin, name):
        return topic
    raise errors.LeaderNotAvailableError(name)
