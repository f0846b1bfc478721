"""One partition's model, and all that is done to it. The same calls serve the first pass and a replay."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from kafka.consumer.fetcher import ConsumerRecord

import streamlof

from . import templates
from .control.commands import Command, Feedback, Forget, Label, Mute, Tune, decode_command, seconds
from .keys import Keys
from .state import Step, Tuned

_INCIDENT_ID = re.compile(r"(\d{1,9})-(\d{1,19})-(.+)")
_REFUSALS = (ValueError, TypeError, ArithmeticError)


@dataclass
class Obedience:
    """What a partition made of some commands."""

    obeyed: list[bytes] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)  # by position; only those that it must report
    forgotten: list[str] = field(default_factory=list)  # as a checkpoint names them


class _RefusedHere(ValueError):
    """A refusal that comes of what this partition has learnt, so that no other would report it."""


class PartitionModel:
    def __init__(
        self, model: Any, template: Any, tuned: Mapping[str, Tuned], number: int, origin: int, partitions: int
    ) -> None:
        self.detector, self.tuned, self.keys = model, dict(tuned), Keys(model)
        self._template, self._number, self._origin, self._partitions = template, number, origin, partitions
        self._has_time = bool(templates.fields_of(model).time)

    @property
    def watches(self) -> bool:
        return isinstance(self.detector, streamlof.Monitor)

    def count_keys(self) -> int:
        return len(self.detector.keys)

    def take_settings(self) -> bool:
        """Follow the service's settings, and the commands that still hold. Says whether anything changed."""
        before = self.detector.settings(), self.tuned
        self.tuned = templates.still_tuned(self._template, self.tuned)
        self.detector = templates.with_settings(self.detector, templates.as_tuned(self._template, self.tuned))
        return before != (self.detector.settings(), self.tuned)

    def detect(self, records: Sequence[ConsumerRecord], rows: list[dict[str, Any]]) -> "streamlof.Detections":
        times = None if self._has_time else [record.timestamp / 1000 for record in records]
        return self.detector.detect_many(rows, t=times, errors="mark")

    def replay(self, step: Step) -> None:
        if step.adopted:
            self.detector.adopt(step.adopted)
        if step.tick is not None:
            self.detector.tick(step.tick)
        self.obey(step.commands)

    def describe(self, notice: Any, offset: int | None) -> dict[str, Any]:
        """With an id that no other partition has, nor an earlier model of this one."""
        incident = notice.incident
        return {
            "event": notice.event,
            "time": notice.time,
            **incident._asdict(),
            "id": f"{self._number}-{self._origin}-{quote(incident.id, safe=':')}",
            "key": self.keys.show(incident.key),
            "partition": self._number,
            "offset": offset,
        }

    def obey(self, values: Sequence[bytes]) -> Obedience:
        done, commands = Obedience(), []
        for index, value in enumerate(values):
            try:
                commands.append((index, decode_command(value)))
            except ValueError as error:
                self._refuse(index, error, done)
        for labels, group in itertools.groupby(commands, lambda pair: isinstance(pair[1], Label)):
            run = list(group)
            if labels and len(run) > 1 and self._learnt_together([command for _, command in run]):
                done.obeyed += [values[index] for index, _ in run]
                continue
            for index, command in run:
                try:
                    if self._obey_one(command, done):
                        done.obeyed.append(values[index])
                except _REFUSALS as error:
                    self._refuse(index, error, done)
        return done

    def _refuse(self, index: int, error: Exception, done: Obedience) -> None:
        if isinstance(error, _RefusedHere):
            done.refused[index] = f"partition {self._number}: {error}"
        elif self._number == 0:  # every partition finds the same
            done.refused[index] = str(error)

    def _obey_one(self, command: Command, done: Obedience) -> bool:
        """False if the command is for another partition."""
        if isinstance(command, Feedback | Mute) and not self.watches:
            raise ValueError("this command needs a service that runs with --incidents")
        match command:
            case Label():
                try:
                    self._learn_labels(self.detector, [command])
                except _REFUSALS as error:
                    self._learn_labels(self.detector.clone(), [command])
                    raise _RefusedHere(error) from None
            case Feedback():
                return self._take_feedback(command)
            case Mute():
                key = None if command.key is None else self.keys.read(command.key, command.entity)[0]
                self.detector.mute(seconds(command.start), seconds(command.end), key)
            case Tune():
                self.detector.tune(**command.settings)
                self.tuned = templates.after_tuning(
                    self._template, self.tuned, command.settings, self.detector
                )
            case Forget():
                key, name = self.keys.read(command.key, command.entity)
                self.detector.forget(key)
                done.forgotten.append(name)
        return True

    def _take_feedback(self, command: Feedback) -> bool:
        parts = _INCIDENT_ID.fullmatch(command.id)
        if not parts or int(parts[1]) >= self._partitions:
            raise ValueError(f"{command.id[:100]!r} is not the id of an incident")
        if int(parts[1]) != self._number:
            return False
        try:
            if int(parts[2]) != self._origin:
                raise KeyError
            self.detector.feedback(unquote(parts[3]), command.verdict)
        except KeyError:
            raise _RefusedHere("that incident is not open, nor one of the last that closed") from None
        return True

    def _learnt_together(self, labels: list[Any]) -> bool:
        try:
            self._learn_labels(self.detector, labels)
        except _REFUSALS:
            return False
        return True

    def _learn_labels(self, model: Any, labels: list[Label]) -> None:
        if not isinstance(entities := templates.unwatched(model), streamlof.Entities):
            raise ValueError("labels need a service that runs with --entity")
        times = [label.timestamp / 1000 for label in labels if label.timestamp is not None]
        if not self._has_time and len(times) < len(labels):
            raise ValueError("the label needs the timestamp of its event's record, since there is no --time")
        rows, verdicts = [label.event for label in labels], [label.fraud for label in labels]
        entities.learn_labels(rows, verdicts, None if self._has_time else times)
