"""The monitor, as the command line runs it."""

import csv
import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import streamlof
from streamlof.cli.faults import Faults

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat()


@pytest.fixture
def pump():
    """A reading a minute. The flow falls from 2026-03-03T09:20 for half an hour."""
    values = np.random.default_rng(0).normal((32, 60), (0.2, 1), (2400, 2)).round(3)
    values[2000:2030, 0] -= 8
    return [{"time": stamp(START + 60 * n), "flow": f, "temp": t} for n, (f, t) in enumerate(values.tolist())]


def notices(path="notices.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_notices_are_the_library_s(score, pump, as_csv, read_in_blocks):
    monitor = streamlof.Monitor(streamlof.StreamLOF(fields=streamlof.Fields(time="time")))
    expected = monitor.detect_many(pump).notices
    read_in_blocks(20_000)
    result = score(as_csv(pump), "--incidents", "notices.jsonl")
    assert list(result.rows[0]) == ["time", "flow", "temp", "score", "is_outlier", "error"]
    assert result.scores == score(as_csv(pump), "--no-monitor").scores
    assert [(it["event"], it["row"], it["id"], it["summary"]) for it in notices()] == [
        (it.event, it.row, it.incident.id, it.incident.summary) for it in expected
    ]
    assert (notices()[0]["start"], notices()[0]["fields"]) == ("2026-03-03T09:20:00+00:00", ["flow"])
    assert result.err.index(expected[-1].incident.summary) < result.err.index("2,400 rows in")


def test_notices_as_a_table(score, pump, as_csv):
    score(as_csv(pump).replace("flow", "=flow()"), "--incidents", "notices.csv", "--timezone", "Asia/Tokyo")
    first = next(csv.DictReader(Path("notices.csv").read_text().splitlines()))
    assert (first["event"], first["line"], first["start"]) == ("opened", "2002", "2026-03-03T09:20:00+09:00")
    assert first["fields"] == "'=flow()"
    assert first["summary"].startswith("'=flow()")


def test_notices_come_before_the_pipe_ends(spawn, pump, as_csv):
    process = spawn("score", "-", "--incidents", "-")
    process.send(as_csv(pump[:2010]))
    assert json.loads(process.answer())["event"] == "opened"


@pytest.mark.parametrize(
    ("flags", "pages"),
    [
        ("--direction flow=down", True),
        ("--direction flow=up", False),
        ("--mute 2026-03-03T09:00/2026-03-03T10:00", False),
        ("--mute 2026-03-03T09:00/2026-03-03T10:00 --timezone Asia/Tokyo", False),
        ("--mute 2026-03-03T09:00+02:00/2026-03-03T10:00+02:00", True),
    ],
)
def test_what_pages(score, pump, as_csv, flags, pages):
    result = score(as_csv(pump), "--incidents", "notices.jsonl", *flags.split())
    assert bool(notices()) == pages
    assert ("No incident." in result.err) != pages


@pytest.mark.parametrize("spoilt", [[0], [500, 501], range(1000, 2400)])
@pytest.mark.parametrize("time", ["", "soon", "1970-01-01T00:00:00", "2099-01-01T00:00:00"])
def test_no_time_costs_a_row(score, pump, as_csv, spoilt, time):
    expected = score(as_csv(pump)).scores
    for index in spoilt:
        pump[index]["time"] = time
    result = score(as_csv(pump))
    assert (result.status, result.scores) == (0, expected)
    assert result.err.count("taken to follow the one before") == 1


def test_dates_that_read_two_ways_cost_a_warning(score, pump, as_csv):
    result = score(as_csv(pump).replace("2026-03-0", "03/0").replace("T", "/2026 "))
    assert (result.status, len(result.scores)) == (0, 2400)
    assert "The times are not used" in result.err
    assert "--time-format dmy" in result.err
    assert "row 2,001  flow" in result.err


@pytest.mark.parametrize(("step", "said"), [(-1, "runs backwards"), (1009, "is in no order")])
def test_times_that_do_not_follow_the_rows_are_not_used(score, pump, as_csv, step, said):
    rows = [row | {"time": pump[index * step % 2400]["time"]} for index, row in enumerate(pump)]
    result = score(as_csv(rows))
    assert f"The times are not used. 'time' {said}" in result.err
    assert "row 2,001  flow" in result.err
    assert said in score(as_csv(rows), "--gap").err


def test_a_frozen_model_still_pages(score, pump, as_csv):
    score(as_csv(pump[:1900]), "--state", "model")
    score(as_csv(pump[1900:]), "--state", "model", "--no-learn", "--incidents", "notices.jsonl")
    assert (notices()[0]["event"], notices()[0]["row"]) == ("opened", 100)


def test_feedback(cli, score, pump, as_csv):
    score(as_csv(pump), "--state", "model", "--incidents", "notices.jsonl")
    id = notices()[0]["id"]
    assert f"id {id})" in cli("feedback", "model").out
    assert "no incident 'x'" in cli("feedback", "model", "x", "normal").err
    expected = streamlof.load("model")
    expected.feedback(id, "normal")
    assert cli("feedback", "model", id, "normal").status == 0
    assert Path("model").read_bytes() == expected.save()


def test_a_key_of_two_fields(score, pump, as_csv):
    healthy = [row | {"flow": pump[index % 1900]["flow"]} for index, row in enumerate(pump)]
    units = [("north", "1", healthy), ("north", "2", pump), ("south", "2", healthy)]
    rows = [rows[n] | {"site": site, "pump": number} for n in range(2400) for site, number, rows in units]
    result = score(as_csv(rows), "--key", "site,pump", "--incidents", "notices.jsonl")
    assert (
        result.scores
        == streamlof.PerKey(streamlof.StreamLOF(), ["site", "pump"]).detect_many(rows).score.tolist()
    )
    assert {tuple(notice["key"]) for notice in notices()} == {("north", "2")}


def test_a_slow_tag_is_not_stuck_and_a_dead_one_is_missing(score, pump, as_csv):
    rows = [{"time": row["time"], "tag": "temp", "value": row["temp"]} for row in pump]
    rows += [{"time": row["time"], "tag": "flow", "value": row["flow"]} for row in pump[:1800:20]]
    score(as_csv(rows), "--pivot", "tag=value", "--incidents", "notices.jsonl")
    assert [(notice["cause"], notice["fields"]) for notice in notices()] == [("missing", ["flow"])]


def test_totals(score, pump, as_csv):
    rows = [row | {"meter": 7.5 * index} for index, row in enumerate(pump)]
    assert "meter (total)" in score(as_csv(rows), "--totals", "meter", "--neighbors", 5).message


def test_faults_caught_and_false_pages(score, pump, as_csv):
    for labelled, said in [
        ({*range(2000, 2030), 900}, "1 of 2 False pages 0"),
        ({900}, "0 of 1 False pages"),
    ]:
        text = as_csv([row | {"fault": int(index in labelled)} for index, row in enumerate(pump)])
        assert f"Faults caught {said}" in score(text, "--label", "fault").message


def test_faults_are_runs_of_each_key_s_own_rows():
    def page(row, rows):
        return SimpleNamespace(event="opened", row=row, incident=SimpleNamespace(rows=rows))

    faults = Faults()
    for keys, labels, pages in [
        ("abab", [1, 0, 1, 0], [page(1, 1)]),
        ("abaab", [1, 1, 0, 1, 0], [page(2, 2)]),
    ]:
        found = SimpleNamespace(notices=pages, in_incident=np.zeros(len(keys), bool))
        faults.add(pa.array(list(keys)), np.array(labels), found)
    assert faults.figures() == {"Faults caught": "1 of 3", "False pages": "1"}
