"""One run of `streamlof score`, from opening the input to the exit status."""

import itertools
import os
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

import streamlof
from streamlof.cli.job import Job
from streamlof.cli.labels import Labels
from streamlof.cli.model import model_for, parts_of
from streamlof.cli.pipeline import Stop, overlap
from streamlof.cli.tally import Places, Tally
from streamlof.cli.terminal import Terminal
from streamlof.fields.schema import GAP
from streamlof.io.columns import Survey, check_names
from streamlof.io.errors import Stopped, UserError
from streamlof.io.prepare import Preparer
from streamlof.io.reading import format_of, open_reader
from streamlof.io.reading.batch import Batch, Reader
from streamlof.io.scored import Scored
from streamlof.io.writing.destination import Destination, check_distinct
from streamlof.io.writing.writers import DelimitedWriter, JsonWriter, ParquetWriter, Writer
from streamlof.reports import Recorder

BAD_ROWS, FAILED, CLOSED_PIPE = 1, 2, 141
_ERRORS_SHOWN = 5
_ROLES_AFTER = 200  # rows, by when counters and ids have shown themselves


def run(job: Job) -> int:
    """Do `job`, and return the exit status."""
    stop, terminal = Stop(), Terminal()
    try:
        with stop.on_signals(), ExitStack() as stack:
            _check_paths(job)
            reader = stack.enter_context(open_reader(job.source, job.reading, stop))
            return _Run(job, reader, terminal, stack).to_the_end(stop)
    except Stopped:
        return 128 + (stop.signal_number or 0)
    except BrokenPipeError:
        return CLOSED_PIPE
    except UserError as error:
        terminal.say(f"Error: {error}", "red")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        terminal.say(f"Error: {where}{error.strerror or error}", "red")
    return FAILED


def _check_paths(job: Job) -> None:
    to_stdout = job.writes_rows and job.output is None
    if (to_stdout and sys.stdout is None) or (str(job.source) == "-" and sys.stdin is None):
        raise UserError("Standard input or output is closed.")
    written = {"-o": job.output, "--report": job.report, "--state": job.state}
    check_distinct(job.source, written, to_stdout)
    if not job.learn and not (job.state and job.state.exists()):
        raise UserError("--no-learn needs --state with a saved model to judge by.")
    if job.state and job.learn and not os.access(job.state.resolve().parent, os.W_OK):
        raise UserError(f"--state {job.state} could not be saved: its folder is missing or read-only.")


class _Run:
    def __init__(self, job: Job, reader: Reader, terminal: Terminal, stack: ExitStack) -> None:
        self._job, self._reader, self._terminal, self._stack = job, reader, terminal, stack
        batches = reader.batches()
        first = next(batches, None)
        self._batches = itertools.chain([first] if first else [], batches)
        self._survey = Survey(reader, first)
        check_names(reader, [("--label", job.label)] if job.label else [])
        self._model = model_for(job.model, job.state, reader, self._survey)
        fields, self._key = parts_of(self._model)
        if job.label and job.label in (self._key, fields.time, *(fields.features or ())):
            raise UserError(f"--label {job.label} cannot also be the key, the time or a feature.")
        self._preparer = Preparer(reader, job.reading, self._survey, fields, self._key, job.label)
        self._labels = Labels(job.label, job.positive, first) if job.label else None
        places = Places(self._preparer.times if self._preparer.time else None, self._key)
        self._tally = Tally(places)
        recorder = Recorder(self._preparer.time, self._key, unit=reader.unit) if job.report else None
        self._report = recorder and stack.enter_context(recorder)
        self._report_file = self._open(job.report) if job.report else None
        self._output: Destination | None = None
        self._writer = self._make_writer() if job.writes_rows else None
        self._roles: dict[str, str] = {}
        self._introduced = False

    def _open(self, path: Path | None) -> Destination:
        return self._stack.enter_context(closing(Destination(path)))

    def _make_writer(self) -> Writer:
        job, reader = self._job, self._reader
        form = job.output_format or (job.output and format_of(job.output)) or reader.format
        stream: Any = self._terminal
        if job.output or not (sys.stdout.isatty() and self._terminal.console.is_terminal):
            self._output = self._open(job.output)
            stream = self._output.stream
        elif form == "parquet":
            form = "csv"
        explained = ["threshold", "kind", *["model"] * bool(self._key), "reasons"]
        results = ["score", "is_outlier", *explained * job.explain, "error"]
        writer: Writer
        if form == "jsonl":
            writer = JsonWriter(stream, reader, results)
        elif form == "parquet":
            writer = ParquetWriter(stream, reader, results)
        else:
            delimiter = reader.delimiter if form == reader.format else {"csv": ",", "tsv": "\t"}[form]
            writer = DelimitedWriter(stream, reader, results, delimiter, lambda: self._preparer.decimal_comma)
        for result, name in zip(results, writer.names, strict=True):
            if result != name:
                reader.notes.append(f"The input has its own {result!r}, so the result is named {name!r}.")
        return writer

    def to_the_end(self, stop: Stop) -> int:
        for note in self._reader.notes:
            self._terminal.say(note)
        try:
            with self._terminal.working():
                streamlof.warm_up()
                self._started = time.perf_counter()
                prepared = ((batch, self._preparer.prepare(batch)) for batch in self._batches)
                overlap(prepared, self._score, self._deliver, stop)
        except Stopped:
            if not stop.has_rows:
                raise
        except BrokenPipeError:
            self._save_state()
            raise
        except UserError:
            # A file can be scored again from its start. What came down a pipe cannot, so it is kept.
            if self._tally.rows and not self._reader.source.can_reopen:
                self._conclude(whole=False)
            raise
        finally:
            if self._writer:
                with suppress(OSError):
                    self._writer.close()
        if not stop.is_set():
            self._check_features()
        self._conclude(whole=not stop.is_set())
        return 128 + stop.signal_number if stop.signal_number else BAD_ROWS if self._tally.bad else 0

    def _score(self, item: tuple[Batch, Any]) -> tuple[Batch, Any, Any, dict[str, str]]:
        batch, rows = item
        found = self._model.detect_many(rows, errors="mark", learn=self._job.learn) if len(rows) else None
        return batch, rows, found, dict(self._model.roles)

    def _deliver(self, item: tuple[Batch, Any, Any, dict[str, str]]) -> None:
        batch, rows, found, self._roles = item
        scored, tally = Scored.of(batch, self._reader.unit, rows, found), self._tally
        if not self._introduced and tally.rows + len(batch) >= _ROLES_AFTER:
            self._introduce()
        for error in list(scored.errors.values())[: max(_ERRORS_SHOWN - tally.bad, 0)]:
            self._terminal.say(f"Bad row, {error}", "yellow")
        chosen = np.flatnonzero(scored.is_outlier) if self._job.alerts_only else np.arange(len(batch))
        if self._writer and len(chosen):
            self._writer.write(scored, chosen)
        if self._labels:
            self._labels.add(scored)
        if self._report:
            time = self._preparer.time
            others = {time: self._preparer.times(batch).take(scored.taken)} if time else {}
            labels = self._labels.read(batch)[scored.taken] if self._labels else None
            self._report.add(rows, found, None, np.asarray(batch.lines)[scored.taken], labels, others)
        tally.add(scored)
        self._terminal.show_progress(batch.progress, tally)

    def _check_features(self) -> None:
        """With nothing to judge by, "no alerts" would be a false comfort."""
        usable = {"number", "log", "cyclic", "category"} & set(self._all_roles().values())
        if self._tally.rows > self._tally.bad and not usable:
            self._introduce()
            raise UserError("No column is left as a feature, so no row could be judged.")

    def _all_roles(self) -> dict[str, str]:
        unseen = "no values" if self._roles else "no good row"
        gap = {GAP: "number"} if parts_of(self._model)[0].gap else {}
        return dict.fromkeys(self._reader.names, unseen) | self._roles | gap | self._preparer.left_out

    def _introduce(self) -> None:
        roles = self._all_roles()
        self._terminal.show_roles(roles)
        if not self._introduced:
            for name in self._survey.label_like:
                if roles[name] in ("number", "category"):
                    advice = "If it is one, keep it out of the features with --label or --ignore."
                    self._terminal.say(f"{name!r} looks like a label. {advice}", "yellow")
        self._introduced = True

    def _save_state(self) -> None:
        if self._job.state and self._job.learn:
            self._model.save(self._job.state)

    def _conclude(self, whole: bool) -> None:
        """Output first, then the state: a crash between the two repeats rows, and loses none."""
        job, terminal, tally = self._job, self._terminal, self._tally
        seconds, kept = time.perf_counter() - self._started, None
        if self._writer:
            self._writer.close()
        if self._output and whole:
            self._output.finish()
        elif self._output:
            kept = self._output.keep_partial()
        self._save_state()
        if tally.rows:
            self._introduce()
        for note in self._writer.notes if self._writer else ():
            terminal.say(note)
        terminal.show_summary(tally, self._labels, seconds)
        if terminal.console.is_terminal or not job.writes_rows:
            terminal.show_top(tally, self._reader.unit)
        if not whole:
            terminal.say(
                "Stopped early." + (f" The rows scored so far are in {kept}" if kept else ""), "yellow"
            )
        if self._report and self._report_file:
            title = job.title or Path(self._reader.source.name).name
            page = self._report.finish(title, self._all_roles(), whole=whole).html
            self._report_file.stream.write(page.encode())
            self._report_file.finish()
            terminal.say(f"The report is in {job.report}")
