"""Long tables: (time, tag, value)."""

import random
from datetime import datetime, timedelta

import pytest

import streamlof
from streamlof.fields.values import CARRIED

PIVOT = "--pivot", "tag=value"


def melted(readings, names=("time", "tag", "value"), keep=()):
    return [
        dict(zip(names, (row["time"], tag, value), strict=True)) | {name: row[name] for name in keep}
        for row in readings
        for tag, value in row.items()
        if tag not in ("time", *keep)
    ]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("order", ["by time", "by tag", "newest first"])
def test_pivot_scores_as_the_wide_table(score, readings, as_csv, as_jsonl, read_in_blocks, order, form):
    expected = score(as_csv(readings), "--gap").scores
    rows = melted(readings)
    rows = {"by tag": sorted(rows, key=lambda row: row["tag"]), "newest first": rows[::-1]}.get(order, rows)
    read_in_blocks(4000)
    result = score((as_csv if form == "csv" else as_jsonl)(rows), *PIVOT, "--gap", name=f"in.{form}")
    assert (result.status, result.scores) == (0, expected)
    assert [row["site"] for row in result.rows] == [row["site"] for row in readings]


def obvious_pivot(rows):
    last, wide = {}, []
    for time, key in dict.fromkeys(
        (row["time"], row["key"]) for row in sorted(rows, key=lambda r: r["time"])
    ):
        fresh = {row["tag"]: row["value"] for row in rows if (row["time"], row["key"]) == (time, key)}
        held = last.setdefault(key, {})
        wide.append((time, key, held | fresh, set(held) - set(fresh)))
        held |= fresh
    return wide


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(4))
def test_values_are_carried_for_each_key(tmp_path, as_csv, read_in_blocks, seed):
    draw = random.Random(seed)
    rows = [
        {
            "time": datetime(2026, 1, 1) + timedelta(seconds=second),
            "key": key,
            "tag": tag,
            "value": draw.random(),
        }
        for second in range(60)
        for tag in "abc"
        for key in ("007", "7")
        if draw.random() < 0.4
    ]
    if seed % 2:
        draw.shuffle(rows)
    (tmp_path / "in.csv").write_text(as_csv(rows))
    read_in_blocks(500)
    found = [
        row
        for b in streamlof.read(tmp_path / "in.csv", pivot="tag=value", key="key")
        for row in b.to_pylist()
    ]
    assert [
        (
            row["time"],
            row["key"],
            {t: row[t] for t in "abc" if row[t] is not None},
            set(row.get(CARRIED) or ()),
        )
        for row in found
    ] == obvious_pivot(rows)


def test_a_failed_reading_is_one_bad_row(score, as_csv):
    rows = [{"time": 1_800_000_000 + n, "tag": "fast", "value": n * 7 % 11} for n in range(200)]
    rows += [{"time": 1_800_000_000 + 5 * n, "tag": "slow", "value": n % 3 + 0.5} for n in range(40)]
    rows[230]["value"], rows[235]["value"], rows[20]["time"] = "I/O Timeout", "unavailable", "never"
    result = score(as_csv(rows), *PIVOT)
    errors = [row["error"] for row in result.rows if row["error"]]
    assert len(errors) == 2
    assert errors[0] == "line 22: field 'time': 'never' is not a time"
    assert "'I/O Timeout'" in errors[1]
    assert [row["slow"] for row in result.rows[150:157]] == ["2.5", "I/O Timeout", "", "", "", "", "1.5"]


def test_a_second_reading_of_one_time_is_not_lost(score):
    lines = [f"{1_800_000_000 + time},{tag},{time}.5" for tag in "ab" for time in range(20)]
    result = score("\n".join(["time,tag,value", *lines, "1800000003,a,9", "1800000003,b,8"]), *PIVOT)
    assert [(row["a"], row["b"]) for row in result.rows[3:6]] == [("3.5", "3.5"), ("9", "8"), ("4.5", "4.5")]


def test_a_column_of_units_is_heeded(score, as_csv):
    watts = [{"time": 1_800_000_000 + n, "power": 900 + n * 37 % 200} for n in range(80)]
    rows = [
        row | ({"value": row["value"] / 1000, "unit": "kW"} if row["value"] > 1000 else {"unit": "W"})
        for row in melted(watts)
    ]
    assert score(as_csv(rows), *PIVOT).scores == score(as_csv(watts)).scores


def test_a_forgotten_key_is_named(score, readings, as_csv):
    both = [row | {"site": site} for row in readings for site in ("Lyon", "Metz")]
    text = as_csv(melted(both, keep=["site"]))
    assert (
        "one for each 'site'. Add --key site for one row each, or --pivot site,tag=value"
        in score(text, *PIVOT).message
    )
    assert score(text, *PIVOT, "--key", "site").scores == score(as_csv(both), "--key", "site").scores
    assert "Lyon.flow" in score(text, "--pivot", "site,tag=value").rows[0]


def test_annotated_tables_of_a_database(score, readings, as_csv):
    wide = [{name: row[name] for name in ("time", "flow", "température")} for row in readings]
    text = "".join(
        "#group,false,false,true,false,false,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n#default,_result,,,,,,\n"
        ",result,table,_start,_time,_value,_field,_measurement\n"
        + "".join(f",,{table},2026-01-01T00:00:00Z,{row['time']},{row[tag] or ''},{tag},m\n" for row in wide)
        + "\n"
        for table, tag in enumerate(["flow", "température"])
    )
    assert "--pivot _field=_value" in score(text).message
    assert score(text, "--pivot", "_field=_value").scores == score(as_csv(wide)).scores


@pytest.mark.parametrize(
    "names", [("time", "tag", "value"), ("last_changed", "entity_id", "state"), ("Zeit", "Was", "Zahl")]
)
@pytest.mark.parametrize("grouped", [False, True])
def test_a_long_table_is_not_scored_as_one_column(score, readings, as_csv, read_in_blocks, names, grouped):
    rows = melted([{name: row[name] for name in ("time", "flow", "température")} for row in readings], names)
    _, tag, value = names
    if grouped:
        rows.sort(key=lambda row: row[tag])
        read_in_blocks(2000)
    refused = score(as_csv(rows))
    assert (refused.status, refused.out) == (2, "")
    assert f"--pivot {tag}={value}" in refused.message
    assert f"--key {tag}" in refused.message
    for flag in ("--key", "--categorical"):
        assert len(score(as_csv(rows), flag, tag).scores) == 600


@pytest.mark.parametrize("names", [("shop", "amount"), ("shop", "value"), ("channel", "order_value")])
@pytest.mark.parametrize("in_phases", [False, True])
def test_events_of_several_kinds_are_no_long_table(score, readings, as_csv, names, in_phases):
    kinds = sorted(row["site"] for row in readings) if in_phases else [row["site"] for row in readings]
    rows = [
        {"time": row["time"], names[0]: kinds[n], names[1]: row["flow"]} for n, row in enumerate(readings)
    ]
    assert score(as_csv(rows)).status == 0


def test_pivot_streams(spawn):
    process = spawn("score", "-", *PIVOT, "--output-format", "csv")
    process.send("time,tag,value\n2026-01-01 00:00:00,a,1.5\n2026-01-01 00:00:01,a,2.5\n")
    assert process.answer().startswith("time,a,other_fields,")
    assert process.answer().startswith("2026-01-01 00:00:00,1.5,,")
    process.send("2026-01-01 00:00:01,late,7\n2026-01-01 00:00:02,a,3.5\n")
    assert process.answer().startswith('2026-01-01 00:00:01,2.5,"{""late"":""7""}",')
    process.send("".join(f"2025-01-01 00:00:00.{n:04},b,1\n" for n in range(1500)))
    status, errors = process.ending()
    assert status == 2
    assert "can sort a file, but not a pipe" in errors
