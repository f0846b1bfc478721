"""Batch DataFrames: the same bits as a local run, with every row and value kept."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from spark_harness import SCHEMA, cards, detector, each_alone, local_scores, scores

from streamlof import Fields, Monitor, PerKey, StreamLOF

pytestmark = pytest.mark.spark


def test_shuffled_rows_get_the_bits_and_reasons_of_a_local_run(spark, detect):
    rows = cards(1500)
    frame = spark.createDataFrame(random.Random(0).sample(rows, len(rows)), SCHEMA)
    scored = sorted(detect(frame, detector(), "card", "n").collect())
    assert scores(scored) == local_scores(rows)

    local = PerKey(detector(ignore=("n",)), "card", fallback=False)
    for row, expected, result in zip(rows, each_alone(local, rows), scored, strict=True):
        found = result.asDict().pop("detection")
        assert result.asDict() == row | {"detection": found}
        assert (found.ready, found.kind, found.error) == (expected.ready, expected.kind, None)
        assert [reason[:2] for reason in found.reasons] == [reason[:2] for reason in expected.reasons]
        for ours, theirs in zip(found.reasons, expected.reasons, strict=True):
            assert ours.observed == theirs.observed or float(ours.observed) == theirs.observed


def test_bad_rows_come_out_with_their_reason_and_change_no_score(spark, detect):
    rows = [row | {"n": float(row["n"])} for row in cards(600)]
    sample = rows[400] | {"id": "bad"}
    bad = {
        "card": sample | {"card": None},
        "amount": sample | {"amount": 1e200},
        "lat": sample | {"lat": float("inf")},
        "n is null": sample | {"n": None},
        "not finite": sample | {"n": float("nan")},
    }
    rows_and_bad = rows + [row | {"id": reason} for reason, row in bad.items()]
    frame = spark.createDataFrame(rows_and_bad, SCHEMA.replace("n long", "n double"))
    scored = detect(frame, detector(), "card", "n").collect()
    refused = {row.id: row.detection for row in scored if row.detection.error}
    assert refused.keys() == bad.keys()
    for reason, found in refused.items():
        assert reason in found.error
        assert (found.score, found.is_outlier) == (None, False)
    assert scores(row for row in scored if not row.detection.error) == local_scores(rows)


def test_timestamps_floats_and_structs_score_as_they_do_locally(spark, detect):
    rng = np.random.default_rng(0)
    # The session's clocks go back an hour during these rows.
    start = datetime(2026, 10, 25, tzinfo=UTC)
    times = [start + timedelta(seconds=seconds) for seconds in rng.exponential(30, 300).cumsum()]
    rows = [
        {"n": n, "at": at, "sensor": 7, "probe": {"heat": float(np.float32(rng.normal())), "on": n % 9 > 0}}
        for n, at in enumerate(times)
    ]
    frame = spark.createDataFrame(
        rows, "n int, at timestamp, sensor long, probe struct<heat: float, on: boolean>"
    )
    settings = {"window_size": 100, "window_duration": 3000}
    scored = detect(frame, StreamLOF(**settings, fields=Fields(gap=True)), "sensor", ["at", "n"]).collect()
    local = StreamLOF(**settings, fields=Fields(time="at", gap=True, ignore=("n", "sensor"))).detect_many(
        rows
    )
    assert local.ready.any()
    assert [score for score, _ in scores(scored)] == local.score.tolist()


def test_values_and_composite_keys_are_read_as_the_library_reads_them(spark, detect):
    rng = random.Random(0)
    spellings = ["caf\u00e9", "cafe\u0301", " caf\u00e9\u00a0", "bar"]
    rows = [
        {
            "n": n,
            "site": rng.choice(spellings),
            "unit": n % 2,
            "ms": 1_790_000_000_000 + 1500 * n,
            "tags": ["a", str(n)],
            "raw": rng.randbytes(3),
            "took": timedelta(microseconds=rng.randrange(-(10**11), 10**11)),
            "heat": rng.gauss(20, 1) if n % 50 else float("nan"),
        }
        for n in range(600)
    ]
    rows += [rows[0] | {"n": 600, "site": " "}, rows[0] | {"n": 601, "unit": None}]
    frame = spark.createDataFrame(
        rows,
        "n int, site string, unit int, ms long, tags array<string>, raw binary, "
        "took interval day to second, heat double",
    )
    model = StreamLOF(100, fields=Fields(time="ms", gap=True, ignore=("n",)))
    scored = [row.detection for row in sorted(detect(frame, model, ["site", "unit"], "n").collect())]
    local = PerKey(model, ["site", "unit"], fallback=False)
    found = local.detect_many(rows, errors="mark")
    assert len(local.keys) == 4 and found.ready.sum() > 400
    assert [row.score for row in scored] == [*found.score[:600].tolist(), None, None]
    assert [row.error for row in scored] == found.error.tolist()


def test_a_counter_is_left_out_and_a_misspelt_feature_is_named(spark, detect):
    rows = [row | {"line": row["n"]} for row in cards(200, holders=1)]
    frame = spark.createDataFrame(rows, f"{SCHEMA}, line long")
    skipping, counting = (detector(ignore=("n",), skip_counters=skips) for skips in (True, False))
    scored = [score for score, _ in scores(detect(frame, detector(), "card", "n").collect())]
    assert scored == PerKey(skipping, "card", fallback=False).detect_many(rows).score.tolist()
    assert scored != PerKey(counting, "card", fallback=False).detect_many(rows).score.tolist()

    with pytest.warns(UserWarning, match="'amout' is not a column; did you mean 'amount'"):
        detect(frame, StreamLOF(fields=Fields(features=("amout",))), "card", "n")


def test_every_type_of_column_comes_back_unchanged(spark, detect):
    frame = spark.sql("""
        select 'k' as key, id as row, 1.5 as x, if(id = 0, null, 9007199254740993) as `big.int`,
            timestamp_micros(1792888200000001 + id * 3600000000) as at,
            timestamp_ntz'2026-03-29 02:30:00.5' as wall, date'1500-01-01' as day,
            12345678901234567890.123456789 as exact, X'00ff' as bytes, 'é"\\n' as text,
            array(0.1f, float('nan'), null) as list, map(1, named_struct('a', double('-inf'))) as nested,
            interval '1 02:03:04.000005' day to second as span, interval '-5' hour as hours,
            null as nothing, '' as empty
        from range(2)
    """)
    scored = detect(frame, StreamLOF(fields=Fields(features=("x",))), "key", "row", output="verdict")
    assert scored.where("verdict.error is not null").count() == 0
    assert scored.drop("verdict").dtypes == frame.dtypes
    assert repr(scored.drop("verdict").orderBy("row").toArrow().to_pylist()) == repr(
        frame.toArrow().to_pylist()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": "crad"}, "'crad' must name exactly one of the columns"),
        ({"order_by": []}, "order_by"),
        ({"key": []}, "key must name"),
        ({"lateness": -1}, "lateness"),
        ({"wall_clock": True}, "wall_clock needs"),
        ({"detector": Monitor(PerKey(StreamLOF(), "card"))}, "not a PerKey"),
        ({"detector": Monitor(StreamLOF(fields=Fields(time="tiem")))}, "'tiem' must be one of the columns"),
        ({"output": "Amount"}, "already a column"),
        ({"idle_timeout": 60}, "only to a streaming"),
        ({"detector": StreamLOF(window_duration=60)}, "needs event time"),
        ({"detector": PerKey(StreamLOF(), "card")}, "not a PerKey"),
    ],
)
def test_mistakes_are_refused_before_any_job_runs(spark, detect, change, message):
    arguments = {"detector": detector(), "key": "card", "order_by": "n"} | change
    with pytest.raises((ValueError, TypeError), match=message):
        detect(spark.createDataFrame([], SCHEMA), **arguments)
