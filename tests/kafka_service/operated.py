"""A fleet of sensors with incidents and commands, and what a plain loop over the library makes of them."""

import json
import random
import time
from dataclasses import replace
from urllib.parse import unquote

import msgspec
from kafka_harness import PARTITIONS, wait_until

SENSORS = [f"s{number}" for number in range(6)]


class Fleet:
    """Two sensors in each partition, which Kafka's own partitioner would not have put there."""

    def __init__(self, pipeline):
        group = pipeline.settings.group
        pipeline.settings = replace(
            pipeline.settings, incidents=f"{group}-incidents", control=f"{group}-control"
        )
        pipeline.create(pipeline.settings.control, 1)
        self.pipeline, self.random, self.commands = pipeline, random.Random(0), []

    def reading(self, sensor, **changes):
        number = SENSORS.index(sensor)
        level = round(self.random.gauss(100 * (number + 1), 1), 2)
        return {"sensor": sensor, "site": f"site{number % 2}", "level": level} | changes

    def send(self, rows, when=None):
        for row in rows:
            self.pipeline.producer.send(
                self.pipeline.settings.input,
                json.dumps(row).encode(),
                row["sensor"].encode(),
                partition=SENSORS.index(row["sensor"]) % PARTITIONS,
                timestamp_ms=when and round(when * 1000),
            )

    def history(self, rounds, seconds_apart=0.1, sensors=SENSORS):
        """Regular readings that end at this moment."""
        now = time.time()
        for ago in range(rounds, 0, -1):
            self.send(map(self.reading, sensors), now - ago * seconds_apart)
        self.pipeline.producer.flush()

    def command(self, command, **fields):
        value = command if isinstance(command, bytes) else json.dumps({"command": command, **fields}).encode()
        self.pipeline.producer.send(self.pipeline.settings.control, value).get()
        self.commands.append(value)

    def notices(self):
        return self.pipeline.results(self.pipeline.settings.incidents)

    def steps(self):
        """Each partition's, from the whole log of the state topic."""
        steps = [[] for _ in range(PARTITIONS)]
        for record in self.pipeline.read(self.pipeline.settings.state_topic):
            if record.key.startswith(b"step/") and record.value:
                steps[record.partition].append(msgspec.msgpack.decode(record.value))
        return steps

    def wait_until_obeyed(self):
        def obeyed():
            return all(
                any(step.get("control") == len(self.commands) for step in some) for some in self.steps()
            )

        wait_until(lambda: self.pipeline.settings.state_topic in self.pipeline.admin.list_topics(), "a start")
        wait_until(obeyed, "the commands to take effect")

    def assert_same_as_a_plain_loop(self, template):
        """Every result and notice, once each, from one row or command at a time at the offsets recorded."""
        pipeline = self.pipeline
        pipeline.assert_each_answered_once()
        records, results, notices = pipeline.read(pipeline.settings.input), [], []
        for number, steps in enumerate(self.steps()):
            model, told = template.clone(), []
            rows = [(record.offset, 1, record) for record in records if record.partition == number]
            timeline = sorted(rows + [(step["offset"], 0, step) for step in steps], key=lambda item: item[:2])
            for offset, is_row, item in timeline:
                if is_row:
                    found = model.detect_one(json.loads(item.value), t=item.timestamp / 1000)
                    results.append((number, offset, found.score, found.is_outlier, found.in_incident))
                    told += found.notices
                elif "tick" in item:
                    told += model.tick(item["tick"])
                else:
                    for command in item.get("commands", ()):
                        _obey(model, **json.loads(command))
            notices += [
                (number, n.event, n.time, n.incident.id, n.incident.cause, n.incident.summary) for n in told
            ]
        fields = ("partition", "offset", "score", "is_outlier", "in_incident")
        assert [tuple(result[field] for field in fields) for result in pipeline.results()] == results
        assert notices == [
            (n["partition"], n["event"], n["time"], _own_id(n["id"]), n["cause"], n["summary"])
            for n in self.notices()
        ]


def _own_id(public):
    return unquote(public.split("-", 2)[2])


def _obey(model, command, **fields):
    key = (fields["entity"], fields["key"]) if "entity" in fields else fields.get("key")
    if command == "label":
        model.detector.learn_labels([fields["event"]], [fields["fraud"]], [fields["timestamp"] / 1000])
    elif command == "feedback":
        model.feedback(_own_id(fields["id"]), fields["verdict"])
    elif command == "mute":
        model.mute(fields["start"], fields["end"], key)
    elif command == "tune":
        model.tune(**fields["settings"])
    else:
        model.forget(key)
