"""Offsets that expire or are reset, and topics or settings that change between two runs."""

import pytest
from kafka_harness import wait_until
from streamlof_kafka import ServiceError

from streamlof import StreamLOF

pytestmark = pytest.mark.kafka


def crash_past_the_checkpoint(pipeline):
    """Leave a checkpoint, and committed results beyond it. Returns the checkpoint's offsets."""
    pipeline.feed(600)
    pipeline.run()
    checkpointed = pipeline.committed()
    pipeline.feed(600)
    instance = pipeline.start("--checkpoint-interval=1h")
    wait_until(pipeline.caught_up, "the results")
    instance.kill()
    group = pipeline.settings.group
    wait_until(lambda: not pipeline.admin.describe_groups([group])[group]["members"], "the group to empty")
    return checkpointed


def delete(pipeline, topic):
    pipeline.admin.delete_topics([topic])
    wait_until(lambda: topic not in pipeline.admin.list_topics(), "the topic to go")


def test_expired_offsets_repeat_nothing(pipeline):
    crash_past_the_checkpoint(pipeline)
    pipeline.admin.delete_groups([pipeline.settings.group])
    assert not pipeline.committed()
    pipeline.feed(300)
    pipeline.run()
    pipeline.assert_same_as_undisturbed()


def test_offsets_reset_backward_score_again_and_forward_skip(pipeline):
    pipeline.feed(1500)
    pipeline.run()
    ends = pipeline.committed()
    pipeline.feed(600)
    back, forward, untouched = pipeline.sources
    pipeline.reset_offsets({back: 50, forward: ends[forward] + 20})
    pipeline.run(output=f"{pipeline.settings.group}-again")
    pipeline.feed(300)
    pipeline.run(output=f"{pipeline.settings.group}-again")

    whole = pipeline.run(group=f"{pipeline.settings.group}-whole", output=f"{pipeline.settings.group}-whole")
    starts = [50, ends[forward] + 20, ends[untouched]]
    expected = [r for r in pipeline.results(whole.settings.output) if r["offset"] >= starts[r["partition"]]]
    assert pipeline.results(f"{pipeline.settings.group}-again") == expected


def test_retention_past_the_checkpoint_stops_until_the_gap_is_accepted(pipeline):
    checkpointed = crash_past_the_checkpoint(pipeline)
    source = pipeline.sources[0]
    reached = pipeline.committed()[source]
    pipeline.admin.delete_records({source: checkpointed[source] + 10})
    with pytest.raises(ServiceError, match=f"retention has deleted.*offset to {reached}$"):
        pipeline.run()
    pipeline.reset_offsets({source: reached})
    for _ in range(2):
        pipeline.feed(100)
        pipeline.run()
    offsets = [result["offset"] for result in pipeline.results() if result["partition"] == 0]
    assert offsets == list(range(pipeline.ends([source])[source]))


def test_changed_settings_stop_until_the_state_is_deleted(pipeline):
    pipeline.feed(300)
    pipeline.run(StreamLOF(500))
    with pytest.raises(
        ServiceError, match=f"window_size.*delete the topic '{pipeline.settings.state_topic}'"
    ):
        pipeline.run(StreamLOF(400))
    with pytest.raises(ServiceError, match="belongs to the group"):
        pipeline.run(
            StreamLOF(500), group=f"{pipeline.settings.group}-2", state=pipeline.settings.state_topic
        )
    delete(pipeline, pipeline.settings.state_topic)
    pipeline.feed(300)
    pipeline.run(StreamLOF(400))
    pipeline.assert_each_answered_once()


def test_an_input_topic_made_anew_is_not_taken_for_the_old_one(pipeline):
    pipeline.feed(30)
    pipeline.run()
    delete(pipeline, pipeline.settings.input)
    pipeline.create(pipeline.settings.input)
    with pytest.raises(ServiceError, match="earlier topic"):
        pipeline.run()


def test_partitions_added_while_running_stop_the_service(pipeline):
    instance = pipeline.start()
    instance.wait_for("Scoring partitions")
    pipeline.admin.create_partitions({pipeline.settings.input: 4})
    assert instance.exit_code() == 1
    assert "has 4 partitions and the state topic has 3" in instance.log


def test_a_new_group_can_start_at_the_end(pipeline):
    pipeline.feed(100)
    pipeline.run(from_latest=True)
    pipeline.feed(40)
    pipeline.run(from_latest=True)
    assert sorted(result["event"]["id"] for result in pipeline.results()) == [
        f"t-{n}" for n in range(100, 140)
    ]


def test_topics_that_would_lose_records_are_refused(pipeline):
    pipeline.create(pipeline.settings.state_topic, cleanup_policy="compact,delete")
    with pytest.raises(ServiceError, match=r"state' would lose records: set its cleanup\.policy to compact"):
        pipeline.run()
    pipeline.configure(pipeline.settings.input, cleanup_policy="compact")
    with pytest.raises(ServiceError, match=r"input topic .* is compacted"):
        pipeline.run()


def test_a_missing_input_is_named_and_not_created(pipeline):
    missing = f"{pipeline.settings.group}-evnets"
    with pytest.raises(ServiceError, match=f"'{missing}' does not exist"):
        pipeline.run(input=missing)
    assert missing not in pipeline.admin.list_topics()
