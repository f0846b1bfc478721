"""One run of `streamlof score`, from opening the input to the exit status."""

import dataclasses
import errno
import sys
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import streamlof
from streamlof.cli import state, summary
from streamlof.cli.faults import Faults
from streamlof.cli.incidents import Incidents, Wording, open_notices
from streamlof.cli.judge import Judge
from streamlof.cli.labels import Labels
from streamlof.cli.model import FEATURE_ROLES, Outline, model_for
from streamlof.cli.pipeline import Stop, overlap
from streamlof.cli.queue import DailyQueue
from streamlof.cli.report import ReportOutput
from streamlof.cli.request import Request
from streamlof.cli.rows import RowOutput
from streamlof.cli.tally import Tally
from streamlof.cli.terminal import Terminal
from streamlof.fields.schema import GAP
from streamlof.io.columns import listed
from streamlof.io.errors import InputError, Message, Stopped
from streamlof.io.scored import Scored
from streamlof.io.stream import make_preparer, open_input
from streamlof.io.writing.destination import check_distinct

BAD_ROWS, FAILED, CLOSED_PIPE = 1, 2, 141
_ERRORS_SHOWN = 5
_DAILY_TOP = 100
_ROLES_AFTER = 200  # rows, by when counters and ids have shown themselves


def run(request: Request) -> int:
    """Do what is asked, and return the exit status."""
    stop, terminal = Stop(), Terminal()
    try:
        with stop.on_signals(), ExitStack() as stack, warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)  # they are part of what the command says
            warnings.showwarning = lambda message, *_: terminal.say(f"Warning: {message}", "yellow")
            _check_paths(request)
            if request.state and request.learn:
                stack.enter_context(state.locked(request.state))
            return _Run(request, terminal, stop, stack).to_the_end()
    except Stopped:
        return 128 + (stop.signal_number or 0)
    except BrokenPipeError:
        return CLOSED_PIPE
    except (InputError, OSError) as error:
        terminal.fail(error)
    return FAILED


def _check_paths(request: Request) -> None:
    notices_to_stdout = str(request.incidents) == "-"
    to_stdout = (request.writes_rows and request.output is None) or notices_to_stdout
    if (to_stdout and sys.stdout is None) or ("-" in map(str, request.sources) and sys.stdin is None):
        raise InputError("Standard input or output is closed.")
    written = {"-o": request.output, "--report": request.report, "--state": request.state}
    written["--incidents"] = None if notices_to_stdout else request.incidents
    check_distinct(request.sources, written, to_stdout)
    if not request.learn and not (request.state and request.state.exists()):
        raise InputError("--no-learn needs --state with a saved model to judge by.")


class _Run:
    def __init__(self, request: Request, terminal: Terminal, stop: Stop, stack: ExitStack) -> None:
        self._request, self._terminal, self._stop = request, terminal, stop
        self._open_input_and_model(stack)
        reader, preparer, outline = self._reader, self._preparer, self._outline
        self._labels = self._make_labels(request.label) if request.label else None
        self._judge = Judge(request, self._model, outline, self._labels)
        self._check_times()
        if self._labels and self._judge.monitor:
            self._labels.faults = Faults()
        self._tally = Tally(preparer.times, outline.keys[:1] if outline.has_entities else outline.keys)
        self._report = request.report and ReportOutput(request.report, reader, preparer, stack)
        self._rows = None
        if request.writes_rows:
            self._rows = RowOutput(
                request, reader, self._preview, preparer, bool(outline.keys), terminal, stack
            )
        writer = open_notices(request.incidents, stack) if request.incidents else None
        self._incidents = Incidents(
            Wording(outline.timezone or "UTC", timed=self._model.now is not None), writer
        )
        self._roles: dict[str, str] = {}
        self._introduced = False

    def _open_input_and_model(self, stack: ExitStack) -> None:
        """A saved model says how to read, and the input's columns complete a new one."""
        request = self._request
        saved = state.load(request.state) if request.state and request.state.exists() else None
        outline = Outline.of(saved, request.model)
        units = {**state.units_of(saved), **request.reading.units}
        reading = dataclasses.replace(request.reading, timezone=outline.timezone, units=units)
        keys = outline.keys
        opened = open_input(request.sources, reading, outline.time, keys, self._stop)
        self._reader, self._preview = reader, preview = stack.enter_context(opened)
        self._model = model_for(request, saved, reader, preview)
        self._outline = outline = Outline.of(self._model, request.model)
        fields, learnt = dataclasses.replace(outline.fields, time=outline.time), map(str, self._model.roles)
        earlier = state.label_of(saved)
        self._label = request.label or (earlier if earlier in reader.names else None)
        self._preparer = make_preparer(reader, preview, reading, fields, keys, self._label, learnt)

    def _make_labels(self, name: str) -> Labels:
        request, outline = self._request, self._outline
        if request.label_delay is not None and not (outline.has_entities and request.learn):
            raise InputError(
                "--label-delay needs --entity, since only entities learn labels, and no --no-learn."
            )
        keys = outline.keys[:1] if outline.has_entities else outline.keys
        labels = Labels(name, request.positive, self._preview.first, keys)
        if request.top or outline.has_entities:
            labels.queue = DailyQueue(request.top or _DAILY_TOP, outline.timezone or "UTC", ", ".join(keys))
        return labels

    def _check_times(self) -> None:
        request, times = self._request, self._preview.event_times
        asked = {"--mute": request.mute, "--label-delay": self._judge.replay, "--top": request.top}
        for flag in filter(asked.get, asked) if self._preview.first else ():
            if self._outline.time is None:
                self._preview.only_time(flag)
            self._preparer.needs_times = True
        if self._judge.monitor and not self._preparer.times and len(times) > 1:
            problem = f"There are several columns of times: {listed(times)}."
            self._reader.notes.append(f"{problem} Name one with --time, to watch for routines and silences.")

    def to_the_end(self) -> int:
        stop = self._stop
        self._terminal.say_new(self._reader.notes)
        try:
            with self._terminal.working():
                streamlof.warm_up()
                self._started = time.perf_counter()
                pieces = self._judge.pieces(map(self._preparer.prepare, self._preview.batches))
                overlap(pieces, self._judge.score, self._deliver, stop)
        except Stopped:
            if not stop.has_rows:
                raise
        except OSError as error:
            if error.errno in (errno.EPIPE, errno.EIO):  # the reader, or the terminal, went away
                self._save_state()
            raise
        except InputError:
            # A file can be scored again from its start. What came down a pipe cannot, so it is kept.
            if self._tally.rows and not self._reader.again:
                self._conclude(whole=False)
            raise
        if not stop.is_set():
            self._check_features()
        self._conclude(whole=not stop.is_set())
        if stop.signal_number:
            return 128 + stop.signal_number
        return BAD_ROWS if self._tally.bad or 2 * self._tally.blank > self._tally.rows else 0

    def _deliver(self, scored: Scored) -> None:
        tally, found, terminal = self._tally, scored.found, self._terminal
        self._roles = found.roles
        terminal.say_new(self._reader.notes)
        if not self._introduced and tally.rows + len(found) >= _ROLES_AFTER:
            self._introduce()
        for error in list(scored.errors.values())[: max(_ERRORS_SHOWN - tally.bad, 0)]:
            terminal.say(Message("Bad row, ", error), "yellow")
        for index in np.flatnonzero(found.blank)[: not tally.blank].tolist():
            terminal.say(
                f"Nothing to judge on {scored.batch.where(index)}: no feature has a value.", "yellow"
            )
        if self._rows:
            self._rows.write(scored)
        if self._judge.monitor:
            self._incidents.wording.timed |= bool(np.isfinite(found.times).any())
            self._incidents.add(scored.batch, found.notices)
        if self._labels:
            self._labels.add(scored)
        if self._report:
            self._report.add(scored, self._labels.read(scored.batch) if self._labels else None)
        tally.add(scored)
        terminal.show_progress(scored.batch.progress, tally.rows, tally.alerts)

    def _check_features(self) -> None:
        """With nothing to judge by, "no alerts" would be a false comfort."""
        if self._tally.rows > self._tally.bad and set(FEATURE_ROLES).isdisjoint(self._all_roles().values()):
            self._introduce()
            raise InputError("No column is left as a feature, so no row could be judged.")

    def _all_roles(self) -> dict[str, str]:
        unlearnt = "no good row" if self._tally.rows == self._tally.bad and not self._roles else "not learnt"
        unseen = {
            name: unlearnt if name in self._preview.samples else "no values" for name in self._reader.names
        }
        gap = {GAP: "number"} if self._outline.fields.gap else {}
        return unseen | self._roles | gap | self._preparer.left_out

    def _introduce(self) -> None:
        roles = self._all_roles()
        self._terminal.show_roles(roles)
        if not self._introduced:
            for name in self._preview.label_like:
                if roles.get(name) in ("number", "category"):
                    advice = "If it is one, keep it out of the features with --label or --ignore."
                    self._terminal.say(f"{name!r} looks like a label. {advice}", "yellow")
        self._introduced = True

    def _save_state(self) -> None:
        if self._request.state and self._request.learn:
            state.save(self._request.state, self._model, self._preparer.units, self._label)

    def _conclude(self, whole: bool) -> None:
        """Output first, then the state: a crash between the two repeats rows, and loses none."""
        request, terminal, tally, judge = self._request, self._terminal, self._tally, self._judge
        seconds = time.perf_counter() - self._started
        kept = self._rows.finish(whole) if self._rows else None
        self._save_state()
        if tally.rows:
            self._introduce()
        terminal.say_new([*self._reader.notes, *(self._rows.notes if self._rows else ())])
        ongoing: Any = judge.monitor.incidents if judge.monitor else ()
        if judge.monitor:
            summary.show_incidents(terminal, self._incidents, ongoing, tally)
        summary.show_counts(terminal, tally, seconds)
        figures = summary.show_accuracy(terminal, self._labels) if self._labels else {}
        if judge.replay and judge.replay.waiting:
            terminal.say(f"The last {judge.replay.waiting:,} labels were not yet due, and were not learnt.")
        if terminal.console.is_terminal or not (request.writes_rows or request.incidents):
            summary.show_top(terminal, tally, self._reader.unit)
        if not whole:
            terminal.say(
                "Stopped early." + (f" The rows scored so far are in {kept}" if kept else ""), "yellow"
            )
        if self._report:
            title = request.title or Path(self._reader.name).name
            self._report.finish(title, self._all_roles(), figures, whole, ongoing)
            terminal.say(f"The report is in {request.report}")
