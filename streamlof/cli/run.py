"""One run of `streamlof score`, from opening the input to the exit status."""

import errno
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import streamlof
from streamlof.cli import state
from streamlof.cli.labels import Labels
from streamlof.cli.model import FEATURE_ROLES, model_for, parts_of
from streamlof.cli.pipeline import Stop, overlap
from streamlof.cli.report import ReportOutput
from streamlof.cli.request import Request
from streamlof.cli.rows import RowOutput
from streamlof.cli.tally import Tally
from streamlof.cli.terminal import Terminal, accuracy_figures
from streamlof.fields.schema import GAP
from streamlof.io.errors import InputError, Message, Stopped
from streamlof.io.prepare import CARRIED, Prepared
from streamlof.io.scored import Scored
from streamlof.io.stream import make_preparer, open_input
from streamlof.io.writing.destination import check_distinct

BAD_ROWS, FAILED, CLOSED_PIPE = 1, 2, 141
_ERRORS_SHOWN = 5
_ROLES_AFTER = 200  # rows, by when counters and ids have shown themselves


def run(request: Request) -> int:
    """Do what is asked, and return the exit status."""
    stop, terminal = Stop(), Terminal()
    try:
        with stop.on_signals(), ExitStack() as stack:
            _check_paths(request)
            if request.state and request.learn:
                stack.enter_context(state.locked(request.state))
            return _Run(request, terminal, stop, stack).to_the_end()
    except Stopped:
        return 128 + (stop.signal_number or 0)
    except BrokenPipeError:
        return CLOSED_PIPE
    except InputError as error:
        terminal.say(Message("Error: ", error.message), "red")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        terminal.say(f"Error: {where}{error.strerror or error}", "red")
    return FAILED


def _check_paths(request: Request) -> None:
    to_stdout = request.writes_rows and request.output is None
    if (to_stdout and sys.stdout is None) or ("-" in map(str, request.sources) and sys.stdin is None):
        raise InputError("Standard input or output is closed.")
    written = {"-o": request.output, "--report": request.report, "--state": request.state}
    check_distinct(request.sources, written, to_stdout)
    if not request.learn and not (request.state and request.state.exists()):
        raise InputError("--no-learn needs --state with a saved model to judge by.")


class _Run:
    def __init__(self, request: Request, terminal: Terminal, stop: Stop, stack: ExitStack) -> None:
        self._request, self._terminal, self._stop = request, terminal, stop
        options, reading, label = request.model, request.reading, request.label
        saved = state.load(request.state) if request.state and request.state.exists() else None
        fields, keys = parts_of(saved) if saved else (options.fields(), [options.key] if options.key else [])
        time_column = options.time or (None if fields.time is None else str(fields.time))
        opened = open_input(request.sources, reading, time_column, keys, stop)
        self._reader, self._preview = reader, preview = stack.enter_context(opened)
        self._model = model_for(options, saved, request.state, reader, preview)
        fields, keys = parts_of(self._model)
        learnt = map(str, self._model.roles)
        self._preparer = make_preparer(reader, preview, reading, fields, keys, label, learnt)
        self._labels = Labels(label, request.positive, preview.first) if label else None
        self._tally = Tally(self._preparer.times, keys)
        self._report = request.report and ReportOutput(request.report, reader, self._preparer, keys, stack)
        self._rows = None
        if request.writes_rows:
            self._rows = RowOutput(request, reader, preview, self._preparer, bool(keys), terminal, stack)
        self._roles: dict[str, str] = {}
        self._introduced = False

    def to_the_end(self) -> int:
        stop = self._stop
        self._terminal.say_new(self._reader.notes)
        try:
            with self._terminal.working():
                streamlof.warm_up()
                self._started = time.perf_counter()
                overlap(map(self._preparer.prepare, self._preview.batches), self._score, self._deliver, stop)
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
        return 128 + stop.signal_number if stop.signal_number else BAD_ROWS if self._tally.bad else 0

    def _score(self, prepared: Prepared) -> tuple[Prepared, Any, dict[str, str]]:
        if CARRIED in getattr(prepared.rows, "column_names", ()):
            prepared.rows = prepared.rows.drop_columns(CARRIED)  # type: ignore[union-attr]
        found = self._model.detect_many(prepared.rows, errors="mark", learn=self._request.learn)
        return prepared, found, dict(self._model.roles)

    def _deliver(self, item: tuple[Prepared, Any, dict[str, str]]) -> None:
        prepared, found, self._roles = item
        scored, tally = Scored(prepared, found), self._tally
        self._terminal.say_new(self._reader.notes)
        if not self._introduced and tally.rows + len(found) >= _ROLES_AFTER:
            self._introduce()
        for error in list(scored.errors.values())[: max(_ERRORS_SHOWN - tally.bad, 0)]:
            self._terminal.say(Message("Bad row, ", error), "yellow")
        if self._rows:
            self._rows.write(scored)
        if self._labels:
            self._labels.add(scored)
        if self._report:
            self._report.add(scored, self._labels.read(scored.batch) if self._labels else None)
        tally.add(scored)
        self._terminal.show_progress(scored.batch.progress, tally)

    def _check_features(self) -> None:
        """With nothing to judge by, "no alerts" would be a false comfort."""
        if self._tally.rows > self._tally.bad and set(FEATURE_ROLES).isdisjoint(self._all_roles().values()):
            self._introduce()
            raise InputError("No column is left as a feature, so no row could be judged.")

    def _all_roles(self) -> dict[str, str]:
        unseen = "no values" if self._tally.rows > self._tally.bad or self._roles else "no good row"
        gap = {GAP: "number"} if parts_of(self._model)[0].gap else {}
        return dict.fromkeys(self._reader.names, unseen) | self._roles | gap | self._preparer.left_out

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
            self._model.save(self._request.state)

    def _conclude(self, whole: bool) -> None:
        """Output first, then the state: a crash between the two repeats rows, and loses none."""
        request, terminal, tally = self._request, self._terminal, self._tally
        seconds = time.perf_counter() - self._started
        kept = self._rows.finish(whole) if self._rows else None
        self._save_state()
        if tally.rows:
            self._introduce()
        terminal.say_new([*self._reader.notes, *(self._rows.notes if self._rows else ())])
        terminal.show_summary(tally, self._labels, seconds)
        if terminal.console.is_terminal or not request.writes_rows:
            terminal.show_top(tally, self._reader.unit)
        if not whole:
            terminal.say(
                "Stopped early." + (f" The rows scored so far are in {kept}" if kept else ""), "yellow"
            )
        if self._report:
            figures = accuracy_figures(self._labels) if self._labels else {}
            title = request.title or Path(self._reader.name).name
            self._report.finish(title, self._all_roles(), figures, whole, ())
            terminal.say(f"The report is in {request.report}")
