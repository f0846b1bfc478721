"""Streaming DataFrames: micro-batches, restarts and idle keys."""

import itertools
import os
import signal
import subprocess
import sys
import time

import pytest
import spark_harness
from spark_harness import cards, detector, local_scores, scores, stream_to_files, write_batches

pytestmark = pytest.mark.spark


def wait_until(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def written(spark, folder):
    return spark.read.parquet(str(folder / "out")).collect()


def test_micro_batches_of_any_size_give_the_bits_of_a_local_run(spark, tmp_path):
    rows = cards(1500)
    cuts = [0, 1, 8, 150, 151, 1400, 1500]
    write_batches(tmp_path / "in", [rows[start:end] for start, end in itertools.pairwise(cuts)])
    query = stream_to_files(spark, tmp_path, detector())
    query.awaitTermination()
    assert [progress.numInputRows for progress in query.recentProgress] == [1, 7, 142, 1, 1249, 100]
    assert scores(written(spark, tmp_path)) == local_scores(rows)


def test_two_workers_compile_at_once_and_a_killed_job_continues_with_the_same_bits(spark, tmp_path):
    rows = cards(1600)
    write_batches(tmp_path / "in", [rows[start : start + 200] for start in range(0, len(rows), 200)])
    cache, commits = tmp_path / "cold-cache", tmp_path / "checkpoint" / "commits"
    command = [sys.executable, spark_harness.__file__, tmp_path]
    job = subprocess.Popen(command, env={**os.environ, "NUMBA_CACHE_DIR": str(cache)}, start_new_session=True)
    try:
        # The third micro-batch has begun.
        wait_until(lambda: job.poll() is not None or (tmp_path / "checkpoint" / "offsets" / "2").exists())
        assert job.poll() is None
        time.sleep(0.2)
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    assert any(cache.rglob("*.nbc"))
    assert (commits / "1").exists() and not (commits / "7").exists()
    first = spark.read.format("statestore").option("batchId", 0).load(str(tmp_path / "checkpoint"))
    assert first.select("partition_id").distinct().count() == 2

    stream_to_files(spark, tmp_path, detector()).awaitTermination()
    assert scores(written(spark, tmp_path)) == local_scores(rows)


def test_late_rows_are_scored_on_arrival_and_other_settings_are_refused(spark, tmp_path):
    rows = cards(600)
    late, keyless = rows.pop(100), rows[0] | {"n": 600, "card": None}
    write_batches(tmp_path / "in", [rows, [late, keyless]])
    query = stream_to_files(spark, tmp_path, detector())
    query.awaitTermination()
    by_number = {row.n: row.detection for row in written(spark, tmp_path)}
    assert by_number[100].score == local_scores([*rows, late])[-1][0]
    assert "card" in by_number[600].error
    assert query.lastProgress.stateOperators[0].numRowsTotal == 6

    write_batches(tmp_path / "in", [[late]])
    with pytest.raises(Exception, match="put the settings back"):
        stream_to_files(spark, tmp_path, detector(window_size=50)).awaitTermination()


def test_an_idle_key_starts_again(spark, tmp_path):
    rows = cards(400, holders=1)
    write_batches(tmp_path / "in", [rows[:200]])
    query = stream_to_files(
        spark, tmp_path, detector(), {"processingTime": "200 milliseconds"}, idle_timeout=0.5
    )
    try:
        wait_until(lambda: any(done.stateOperators[0].numRowsRemoved for done in query.recentProgress))
        write_batches(tmp_path / "in", [rows[200:]])
        wait_until(lambda: sum(done.numInputRows for done in query.recentProgress) == 400)
    finally:
        query.stop()
    assert scores(written(spark, tmp_path)) == local_scores(rows[:200]) + local_scores(rows[200:])
