"""Checks the input topic, and creates or checks the others."""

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
_LARGEST_RECORD = 8 << 20
# The open segment is never compacted, so its size bounds the stale records that a restore must read.
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20)}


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
    dead_letters: Topic
    state: Topic
    progress: Topic

    @property
    def smallest_limit(self) -> int:
        written = (self.output, self.alerts, self.dead_letters, self.state, self.progress)
        return min(topic.record_limit for topic in written if topic)


def prepare_topics(admin: KafkaAdminClient, settings: Settings) -> Topics:
    source = describe_input(admin, settings)
    if "compact" in source.cleanup:
        raise ServiceError(
            f"the input topic {source.name!r} is compacted, so a replay after a crash could miss records: "
            "set its cleanup.policy to delete, or copy it to a topic that has that policy"
        )

    def written(name: str, partitions: int, configs: dict[str, str]) -> Topic:
        topic = _describe(admin, name) or _create(admin, name, partitions, configs)
        policy = configs["cleanup.policy"]
        if topic.cleanup != {policy}:
            raise ServiceError(f"the topic {name!r} would lose records: set its cleanup.policy to {policy}")
        if topic.record_limit < _SMALLEST_LIMIT:
            raise ServiceError(f"the topic {name!r} needs a max.message.bytes of at least {_SMALLEST_LIMIT}")
        return topic

    plain = {"cleanup.policy": "delete"}
    # A dead letter is its record and a few headers, so it needs a little more room than the input has.
    roomy = {**plain, "max.message.bytes": str(source.record_limit + _SMALLEST_LIMIT)}
    topics = Topics(
        input=source,
        output=written(settings.output, source.partitions, plain),
        alerts=written(settings.alerts, source.partitions, plain) if settings.alerts else None,
        dead_letters=written(settings.dead_letter_topic, 1, roomy),
        state=written(settings.state_topic, source.partitions, _COMPACTED),
        progress=written(settings.progress_topic, 1, _COMPACTED),
    )
    if topics.state.partitions != source.partitions:
        raise ServiceError(
            f"the input topic {source.name!r} has {source.partitions} partitions and the state topic has "
            f"{topics.state.partitions}, so keys no longer meet their models. {start_afresh(settings)}"
        )
    return topics


def describe_input(admin: KafkaAdminClient, settings: Settings) -> Topic:
    if topic := _describe(admin, settings.input):
        return topic
    raise ServiceError(f"the input topic {settings.input!r} does not exist at {settings.bootstrap_servers}")


def start_afresh(settings: Settings) -> str:
    return (
        f"To go on from the same offsets with new models, stop the group and delete the topic "
        f"{settings.state_topic!r}; to score the topic again, use a new group."
    )


def _describe(admin: KafkaAdminClient, name: str) -> Topic | None:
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
        min(int(configs["max.message.bytes"]), _LARGEST_RECORD),
        frozenset(policy.strip() for policy in configs["cleanup.policy"].split(",")),
    )


def _create(admin: KafkaAdminClient, name: str, partitions: int, configs: dict[str, str]) -> Topic:
    # The cluster's default is often one replica, which would lose the models with one disk.
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    request = {name: {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}}
    [answer] = admin.create_topics(request, raise_errors=False)["topics"]
    error = errors.for_code(answer["error_code"])
    if error is errors.NoError:
        log.info("Created the topic %s", name)
    elif error is not errors.TopicAlreadyExistsError:
        needs = ", ".join(f"{key}={value}" for key, value in configs.items())
        raise ServiceError(
            f"cannot create the topic {name!r} ({answer['error_message'] or error.__name__}): "
            f"create it with {partitions} partition(s) and {needs}"
        )
    admin.wait_for_topics([name])
    if topic := _describe(admin, name):
        return topic
    raise errors.LeaderNotAvailableError(name)
