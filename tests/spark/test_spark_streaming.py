"""Streaming DataFrames: micro-batches, restarts and idle keys."""

import gzip
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
import time

import pytest
import spark_harness
from spark_harness import (
    ROOT,
    cards,
    detector,
    local_scores,
    read_files,
    scores,
    stream_to_files,
    stream_to_list,
    wait_until,
    write_batches,
)

from streamlof import from_settings

pytestmark = pytest.mark.spark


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


def test_late_rows_are_scored_and_counted_and_only_tunable_settings_may_change(spark, tmp_path):
    rows = cards(600)
    late, keyless = rows.pop(100), rows[0] | {"n": 600, "card": None}
    blank = {"n": 601, "card": "c1"}
    write_batches(tmp_path / "in", [rows, [late, keyless, blank, rows[0] | {"n": 602, "card": "new"}]])
    query = stream_to_files(spark, tmp_path, detector())
    query.awaitTermination()
    by_number = {row.n: row.detection for row in written(spark, tmp_path)}
    assert by_number[100].score == local_scores([*rows, late])[-1][0]
    assert "card" in by_number[600].error
    assert query.lastProgress.stateOperators[0].numRowsTotal == 7
    assert by_number[601].blank and not (by_number[601].ready or by_number[602].blank)
    counts = query.lastProgress.observedMetrics["streamlof"]
    assert (counts["rows"], counts["bad"], counts["blank"], counts["warming_up"]) == (4, 1, 1, 1)

    write_batches(tmp_path / "in", [[late | {"n": 603}]])
    stream_to_files(
        spark, tmp_path, detector().clone({"contamination": None, "threshold": 77})
    ).awaitTermination()
    [retuned] = [row.detection for row in written(spark, tmp_path) if row.n == 603]
    assert (retuned.ready, retuned.threshold) == (True, 77)

    write_batches(tmp_path / "in", [[late]])
    with pytest.raises(Exception, match=r"window_size was 100 and is now 50.*put the settings back"):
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


@pytest.mark.parametrize("name", ["lof", "stream"])
def test_a_checkpoint_of_version_1_goes_on(spark, detect, tmp_path, name):
    stored = ROOT / "tests" / "fixtures" / "spark" / "v1"
    expected = json.loads(gzip.decompress((stored / f"{name}.json.gz").read_bytes()))
    with tarfile.open(stored / f"{name}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for log in (tmp_path / "checkpoint" / "sources" / "0").iterdir():  # it names the files that it has read
        if log.suffix == ".crc":
            log.unlink()
        else:
            log.write_text(re.sub('file:[^"]*/', f"{(tmp_path / 'in').as_uri()}/read-", log.read_text()))
    write_batches(tmp_path / "in", [expected["events"][:100], expected["events"][100:]])
    scored = detect(read_files(spark, tmp_path), from_settings(expected["settings"]), "card", "n")
    query, rows = stream_to_list(scored, tmp_path)
    query.awaitTermination()
    assert [row.detection.ready for row in rows] == [True] * len(expected["events"])
    if name == "lof":  # StreamLOF's recipe is free to change
        assert [score for score, _ in scores(rows)] == expected["scores"]
