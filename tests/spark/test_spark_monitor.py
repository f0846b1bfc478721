"""Monitor: the notices of a local run, and silences that no row brings."""

import itertools
import random
import time

import pytest
from spark_harness import each_alone, read_files, stream_to_list, wait_until, write_batches

from streamlof import Fields, Monitor, Notice, PerKey, StreamLOF

pytestmark = pytest.mark.spark

SCHEMA = "n long, ms long, pump string, flow double"
START = 1_700_000_000
# The gap makes scores depend on the model's clock, which a silence must leave alone.
DETECTOR = StreamLOF(100, fields=Fields(time="ms", gap=True, ignore=("n",)))
LOCAL = PerKey(DETECTOR, "pump", fallback=False)


def readings(minutes, pumps, start=START):
    rng = random.Random(0)
    return [
        {"n": minute, "ms": 1000 * (start + 60 * minute), "pump": pump, "flow": rng.gauss(32, 0.2)}
        for minute in range(minutes)
        for pump in pumps
    ]


def fleet():
    """One pump leaks, one pauses, one stops for good, and one is well."""
    rows = readings(1500, ["leaks", "pauses", "stops", "well"])
    for row in rows:
        row["flow"] -= 8 * (row["pump"] == "leaks" and 1200 <= row["n"] < 1240)
    absent = {"pauses": range(1100, 1350), "stops": range(1300, 1500)}
    return [row for row in rows if row["n"] not in absent.get(row["pump"], ())]


def split(rows, *minutes):
    return [[row for row in rows if a <= row["n"] < b] for a, b in itertools.pairwise([0, *minutes])]


def notices(scored, pump):
    return [notice for row in scored for notice in row.detection.notices if notice.key == pump]


def story(scored, pump):
    told = sorted(notices(scored, pump), key=lambda notice: (notice.time, notice.event == "closed"))
    return [(notice.event, notice.cause, notice.start) for notice in told]


def check_against_a_local_run(scored, rows):
    by_row = {(row.pump, row.n): row.detection for row in scored if row.n is not None}
    found = [by_row[row["pump"], row["n"]] for row in rows]
    assert len(by_row) == len(rows)
    assert [detection.score for detection in found] == LOCAL.clone().detect_many(rows).score.tolist()

    local = each_alone(Monitor(LOCAL), rows, "pump")
    assert [detection.in_incident for detection in found] == [detection.in_incident for detection in local]
    leak = [notice for detection in local for notice in detection.notices if notice.incident.key == "leaks"]
    assert (leak[0].event, leak[-1].event) == ("opened", "closed")
    ours = sorted(notices(scored, "leaks"), key=lambda notice: notice.time)
    assert [notice.asDict() for notice in ours] == list(map(as_in_spark, leak))

    paused, stopped = (START + 60 * minute for minute in (1099, 1299))
    silences = [told for told in story(scored, "pauses") if told[1] == "silent"]  # its long gap is odd too
    assert silences == [("opened", "silent", paused), ("closed", "silent", paused)]
    assert story(scored, "stops") == [("opened", "silent", stopped)]
    assert story(scored, "well") == []


def as_in_spark(notice: Notice):
    told = {
        name: list(value) if isinstance(value, tuple) else value for name, value in notice.as_dict().items()
    }
    del told["row"]
    return told


def test_a_batch_gives_the_notices_of_a_local_run_and_the_silences_at_its_end(spark, detect):
    rows = fleet()
    scored = detect(spark.createDataFrame(rows, SCHEMA), Monitor(DETECTOR), "pump", "n").collect()
    check_against_a_local_run(scored, rows)
    assert len(scored) == len(rows) + 1


def test_a_stream_tells_of_silences_while_they_last_and_scores_late_rows(spark, detect, tmp_path):
    rows = fleet()
    late = rows.pop(rows.index(next(row for row in rows if (row["pump"], row["n"]) == ("leaks", 500))))
    month_ahead = {"n": 0, "ms": 1000 * (START + 30 * 86_400), "pump": "ahead", "flow": 1.0}
    tomorrow, timeless = (month_ahead | {"ms": ms} for ms in (1000 * int(time.time() + 86_400), None))
    first, second, third, fourth = split(rows, 1090, 1220, 1300, 1500)
    scored = []
    for batches in (
        [[month_ahead, *first], [tomorrow], second],
        [third, [timeless], fourth, [late]],
    ):  # two runs
        write_batches(tmp_path / "in", batches)
        frame = detect(read_files(spark, tmp_path, SCHEMA), Monitor(DETECTOR), "pump", "n")
        query, found = stream_to_list(frame, tmp_path)
        query.awaitTermination()
        scored += found
    check_against_a_local_run([row for row in scored if row.pump != "ahead"], [*rows, late])
    unprompted = [row.detection for row in scored if row.n is None]
    assert [notice.key for found in unprompted for notice in found.notices] == ["pauses", "stops"]
    assert all(found.in_incident and found.score is None and found.error is None for found in unprompted)


def test_an_idle_key_closes_its_incident_under_the_frames_own_watermark(spark, detect, tmp_path):
    rows = [row for row in readings(500, ["stops", "well"]) if row["pump"] == "well" or row["n"] < 300]
    write_batches(tmp_path / "in", split(rows, 300, 500))
    frame = read_files(spark, tmp_path, SCHEMA).selectExpr("timestamp_millis(ms) as at", "pump", "flow")
    frame = detect(frame.withWatermark("at", "1 minute"), Monitor(), "pump", "at", idle_timeout=7200)
    query, scored = stream_to_list(frame, tmp_path)
    query.awaitTermination()
    opened, closed = notices(scored, "stops")
    assert (opened.event, opened.cause, closed.event, closed.id) == ("opened", "silent", "closed", opened.id)
    assert query.lastProgress.stateOperators[0].numRowsTotal == 1


def test_the_wall_clock_tells_when_everything_has_stopped(spark, detect, tmp_path):
    rows = readings(300, ["only"], start=int(time.time()) - 400 * 60)
    write_batches(tmp_path / "in", [rows])
    frame = detect(read_files(spark, tmp_path, SCHEMA), Monitor(DETECTOR), "pump", "n", wall_clock=True)
    query, scored = stream_to_list(frame, tmp_path, {"processingTime": "500 milliseconds"})
    try:
        wait_until(lambda: not query.isActive or notices(scored, "only"))
    finally:
        query.stop()
    assert story(scored, "only") == [("opened", "silent", rows[-1]["ms"] / 1000)]
    assert len(scored) == len(rows) + 1


def test_a_key_of_two_columns_is_named_and_rows_with_no_key_or_time_fail_no_job(spark, detect):
    rows = [row for row in readings(400, ["stops", "well"]) if row["pump"] == "well" or row["n"] < 300]
    frame = spark.createDataFrame(rows, SCHEMA).selectExpr("*", "7 as site")
    nameless = spark.sql("select 400, cast(null as long), cast(null as string), 32d, 7")  # a task of its own
    scored = detect(frame.union(nameless), Monitor(DETECTOR), ["site", "pump"], "n")
    told = scored.selectExpr("n", "detection.error", "inline_outer(detection.notices)").collect()
    assert [(row.key, row.cause) for row in told if row.event] == [('["7","stops"]', "silent")]
    assert [row.n for row in told if row.error] == [400]
