"""Real processes, pipes, signals and terminals."""

import contextlib
import csv
import json
import os
import pty
import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamlof


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_each_row_is_answered_as_it_arrives(spawn, score, readings, as_csv, as_jsonl, form):
    readings[120]["flow"] = "broken"
    text = as_csv(readings).replace(",", ";").replace(".", ",") if form == "csv" else as_jsonl(readings)
    expected = score(text, "--gap", name=f"in.{form}").out
    process, lines, answers = spawn("score", "-", "--gap"), text.splitlines(keepends=True), []
    if form == "csv":
        process.send(lines.pop(0) + lines.pop(0))
        answers = [process.answer(), process.answer()]
    for line in lines:
        process.send(line)
        answers.append(process.answer())
    process.stdin.close()
    assert process.ending()[0] == 1
    assert "".join(answers) == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_state(spawn, score, readings, as_jsonl, number):
    process = spawn("score", "-", "--state", "model")
    process.send(as_jsonl(readings[:150]) + '{"unfinished":')
    before = [json.loads(process.answer())["score"] for _ in range(150)]
    process.send_signal(number)
    status, errors = process.ending()
    assert status == 128 + number
    assert "150 rows" in errors
    after = score(as_jsonl(readings[150:]), "--state", "model", name="in.jsonl").scores
    assert before + after == score(as_jsonl(readings), name="in.jsonl").scores


def test_one_run_at_a_time_learns_into_a_state(spawn, score, readings, as_jsonl, tmp_path):
    score(as_jsonl(readings[:100]), "--state", "model", name="in.jsonl")
    process = spawn("score", "-", "--state", "model")
    process.send(as_jsonl(readings[100:101]))
    process.answer()
    (tmp_path / "link").symlink_to("model")
    refused = score(as_jsonl(readings), "--state", "link", name="in.jsonl")
    assert (refused.status, refused.out) == (2, "")
    assert "in use by another run" in refused.err
    assert score(as_jsonl(readings), "--state", "model", "--no-learn", name="in.jsonl").status == 0
    process.kill()
    process.wait()
    assert score(as_jsonl(readings), "--state", "model", name="in.jsonl").status == 0


def test_a_terminal_that_closes_loses_nothing(spawn, readings, as_jsonl, tmp_path):
    screen, device = pty.openpty()
    process = spawn("score", "-", "--state", "model", stderr=device)
    os.close(device)
    process.send(as_jsonl(readings[:50]))
    assert all(process.answer() for _ in range(50))
    os.close(screen)
    process.send_signal(signal.SIGHUP)
    assert process.wait(90) == 128 + signal.SIGHUP
    assert len(streamlof.load(tmp_path / "model").window_scores()) == 50


def test_a_pipe_goes_on_past_a_value_in_another_unit(spawn):
    process = spawn("score", "-")
    process.send('{"t": "20 °C"}\n')
    process.answer()
    process.send('{"t": "68 °F"}\n')
    assert json.loads(process.answer())["error"] == "line 2: field 't' is in both °C and °F"


def test_an_interrupted_file_does_not_look_whole(spawn, readings, as_csv, tmp_path):
    process = spawn("score", "-", "-o", "out.csv")
    process.send(as_csv(readings))
    while b"Features" not in (line := process.stderr.readline()):
        assert line
    process.send_signal(signal.SIGINT)
    status, errors = process.ending()
    (kept,) = tmp_path.iterdir()
    assert (status, kept.suffix) == (130, ".partial")
    assert kept.name in errors
    assert len(kept.read_text().splitlines()) == 301


def test_a_closed_pipe_ends_it_quietly(spawn, readings, as_jsonl):
    process = spawn("score", "-")
    process.send(as_jsonl(readings[:1]))
    process.answer()
    process.stdout.close()
    process.send(as_jsonl(readings[1:2]))
    assert process.ending() == (141, "")


def test_a_pipe_s_late_fields_are_not_lost(spawn):
    process = spawn("score", "-", "--output-format", "csv")
    process.send('{"a": 1}\n')
    lines = [process.answer(), process.answer()]
    process.send('{"a": 2.5, "b": "new"}\n')
    row = list(csv.DictReader([*lines, process.answer()]))[1]
    assert (row["a"], row["other_fields"]) == ("2.5", '{"b":"new"}')


def test_a_field_not_yet_seen_on_a_pipe_is_pointed_out(spawn):
    process = spawn("score", "-", "--ignore", "lable")
    process.send('{"a": 1, "label": 0}\n')
    process.answer()
    process.stdin.close()
    assert "no field 'lable' so far. Did you mean 'label'?" in process.ending()[1]


def test_parquet_down_a_pipe(spawn, score, readings, as_csv):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(readings), sink)
    output, _ = spawn("score", "-").communicate(sink.getvalue().to_pybytes(), 90)
    assert pq.read_table(pa.BufferReader(output))["score"].to_pylist() == score(as_csv(readings)).scores


def test_on_a_terminal(spawn, readings, as_csv, tmp_path):
    (tmp_path / "in.csv").write_text(as_csv(readings), "utf-8")
    screen, device = pty.openpty()
    process = spawn("score", "in.csv", "--alerts-only", stdout=device, stderr=device)
    os.close(device)
    shown = b""
    with open(screen, "rb", 0) as file, contextlib.suppress(OSError):
        while chunk := file.read(4096):
            shown += chunk
    assert process.wait(90) == 0
    for text in ("━", "100%", ",45.5,", "300 rows in", "Top outliers", "température: 45.5"):
        assert text in shown.decode()
