"""`streamlof.read` gives what the command line reads."""

import ast
import re
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import streamlof
from streamlof.io.errors import Option


def results(model, batches):
    return np.concatenate([model.detect_many(batch, errors="mark").score for batch in batches])


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_gives_the_command_line_s_scores(score, readings, as_csv, as_jsonl, read_in_blocks, form):
    rows = [row | {"time": f"{datetime.fromisoformat(row['time']):%d.%m.%Y %H:%M}"} for row in readings]
    lines = (as_csv(rows, delimiter=";") if form == "csv" else as_jsonl(rows)).splitlines()
    read_in_blocks(3000)
    result = score("\n".join([*lines[:90], "torn", *lines[90:]]), "--key", "site", "--gap", name=f"in.{form}")
    expected = [float(row["score"]) if not row["error"] else np.nan for row in result.rows]
    model = streamlof.PerKey(streamlof.StreamLOF(fields=streamlof.Fields(time="time", gap=True)), "site")
    np.testing.assert_array_equal(results(model, streamlof.read(f"in.{form}")), expected)
    assert np.isnan(expected).sum() == 1
    with pytest.raises(streamlof.BadRow, match=r"1 field where|JSON is malformed"):
        for batch in streamlof.read(f"in.{form}"):
            streamlof.StreamLOF().detect_many(batch)


def test_options_choose_and_spell_columns(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    for path in paths:
        path.write_text("007|1,500 kW|-9999|1|x\n")
    options = {"header_line": 0, "columns": "code,power,temp,y,note", "decimal": "comma", "missing": [-9999]}
    batches = streamlof.read(paths, key="code", label="y", ignore=["note"], units={"power": "W"}, **options)
    with pytest.warns(UserWarning, match="'power' is read in W"):
        rows = [row for batch in batches for row in batch.to_pylist()]
    assert rows == [{"code": "007", "power": 1500, "temp": None}] * 2


def test_errors_name_options_and_no_flags(tmp_path):
    (tmp_path / "in.csv").write_text("a;b\n1,100;2\n")
    with pytest.raises(streamlof.InputError, match="decimal='point' or decimal='comma'"):
        list(streamlof.read(tmp_path / "in.csv"))
    with pytest.raises(streamlof.InputError, match=r"Did you mean 'b'\?") as refused:
        streamlof.read(tmp_path / "in.csv", key="B")
    assert Option("key") in refused.value.message.parts
    with pytest.raises(FileNotFoundError):
        streamlof.read(tmp_path / "gone.csv")


def test_readers_and_writers_know_nothing_of_the_command_line():
    for path in (Path(streamlof.__file__).parent / "io").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            assert not (isinstance(node, ast.ImportFrom) and node.module.startswith("streamlof.cli")), path
            assert not (isinstance(node, ast.Constant) and re.search("--[a-z]", str(node.value))), path


@pytest.mark.parametrize(
    ("name", "options", "hours"),
    [
        ("time", {}, [1, 2, 2, 3]),
        ("time", {"timezone": "Europe/Berlin"}, [23, 0, 1, 2]),
        ("Date Time GMT-05:00", {"timezone": "Europe/Berlin"}, [6, 7, 7, 8]),
    ],
)
def test_times_with_no_zone(tmp_path, name, options, hours):
    """The night on which Berlin's clocks go back."""
    clocks = ["01:40", "02:40", "02:10", "03:10"]
    (tmp_path / "in.csv").write_text(f"{name},x\n" + "".join(f"25.10.2026 {clock},1\n" for clock in clocks))
    (batch,) = streamlof.read(tmp_path / "in.csv", **options)
    assert [time.hour for time in batch[name].to_pylist()] == hours
