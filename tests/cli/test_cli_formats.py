import gzip
import itertools
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamlof

FORMATS = ["csv", "tsv", "jsonl", "parquet"]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, FORMATS)))
def test_any_format_to_any_other(cli, score, readings, as_csv, first, second):
    expected = score(as_csv(readings)).scores
    assert cli("score", "in.csv", "-o", f"a.{first}.gz").status == 0
    features = "--features", "température,flow,site"
    assert cli("score", f"a.{first}.gz", "-o", f"b.{second}", *features).status == 0
    assert cli("score", f"b.{second}", "-o", "c.parquet", *features).status == 0
    table = pq.read_table("c.parquet")
    assert table.select(list(readings[0])).to_pylist() == readings
    for name in ("score", "streamlof_score", "streamlof_streamlof_score"):
        assert table[name].to_pylist() == expected


def test_json_lines_keep_their_text_and_their_own_score(score, read_in_blocks):
    read_in_blocks(8)
    lines = ['{"a": 1.50, "big": 12345678901234567890123, "u": {"x": NaN} }', '{"a": 2, "score": 9}', "{}"]
    result = score("\n".join(lines), "--ignore", "big", name="in.jsonl")
    assert result.out.startswith(lines[0][:-2] + ',"score":0.0,')
    assert result.rows[1] == {"a": 2, "score": 9, "streamlof_score": 0, "is_outlier": False, "error": None}
    assert len(result.rows) == 3


@pytest.mark.parametrize(
    "line", ['{"flow": 1', "[1, 2]", pytest.param('{"a":' * 5000, id="deep"), '{"a.b": 1, "a": {"b": 2}}']
)
def test_a_line_that_is_no_record(score, readings, as_jsonl, line):
    result = score(f"{as_jsonl(readings[:90])}\n{line}\n{as_jsonl(readings[90:])}", name="in.jsonl")
    assert result.status == 1
    assert result.rows[90]["raw"] == line
    assert result.rows[90]["error"].startswith("line 92: ")
    assert result.scores == score(as_jsonl(readings), name="in.jsonl").scores


@pytest.mark.parametrize("odd", [None, True, 7, 2**53 + 1, 2**70, "7", "word", [1]])
@pytest.mark.parametrize("name", ["flow", "code"])
def test_json_lines_give_the_library_s_results(score, readings, as_jsonl, name, odd):
    rows = [row | {"code": index % 3 + 0.5} for index, row in enumerate(readings)]
    rows[150][name] = rows[200][name] = odd
    model = streamlof.StreamLOF(fields=streamlof.Fields(categorical=["code"]))
    expected = model.detect_many(rows, errors="mark")
    result = score(as_jsonl(rows), "--categorical", "code", name="in.jsonl")
    assert [row["score"] for row in result.rows] == [
        None if it != it else it for it in expected.score.tolist()
    ]


def test_nested_fields(cli, score, readings, as_jsonl, as_csv):
    nested = [{"m": {"flow": row["flow"]}, "who": {"site": row["site"], "tags": ["a"]}} for row in readings]
    expected = score(
        as_csv([{"m.flow": row["flow"], "x": ""} | {"time": row["time"]} for row in readings])
    ).scores
    assert score(as_jsonl(nested), "--ignore", "who", name="in.jsonl").scores == expected
    pq.write_table(pa.Table.from_pylist(nested), "in.parquet")
    result = cli("score", "in.parquet", "--features", "m.flow", "--output-format", "jsonl")
    assert result.scores == expected
    assert result.rows[0]["who"] == nested[0]["who"]


def test_a_field_of_lists_is_left_out(score, readings, as_jsonl):
    rows = [row | {"tags": ["a"]} for row in readings]
    result = score(as_jsonl([*rows, rows[0] | {"flow": [1]}]), name="in.jsonl")
    assert result.scores == score(as_jsonl(readings), name="in.jsonl").scores
    assert "'flow'" in result.rows[-1]["error"]
    assert "Left out: tags (list)" in result.message


def test_parquet_keeps_its_types(cli):
    table = pa.table(
        {
            "at": pa.array(
                [datetime(2026, 1, 1, hour) for hour in range(3)], pa.timestamp("ns", "Europe/Paris")
            ),
            "day": [date(2026, 1, 1)] * 3,
            "price": [Decimal("1.10"), None, Decimal("2.25")],
            "took": [timedelta(seconds=2)] * 3,
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            "small": pa.array([1, 5, 2], pa.int8()),
            "tags": [["x"], [], None],
            "blob": [b"\xff"] * 3,
        }
    )
    pq.write_table(table, "in.parquet")
    result = cli("score", "in.parquet", "-o", "out.parquet", "--time", "at")
    assert result.status == 0, result.err
    assert "Features: price, took, small Categories: kind" in result.message
    assert pq.read_table("out.parquet").select(table.column_names) == table
    for form in ("csv", "jsonl"):
        assert str(cli("score", "in.parquet", "--output-format", form).rows[2]["price"]) == "2.25"


def test_text_stays_text_in_another_format(score, cli):
    rows = [{"=name": "=cmd()", "zip": "01234", "n": -1.5}, {"=name": "+41 44", "zip": "12345", "n": 2}]
    result = score("".join(json.dumps(row) + "\n" for row in rows), "--output-format", "csv", name="in.jsonl")
    assert [(row["'=name"], row["n"]) for row in result.rows] == [("'=cmd()", "-1.5"), ("+41 44", "2")]
    assert "apostrophe" in result.err
    score("zip,card\n01234,4000000000000000001\n", "-o", "out.parquet")
    assert (
        pq.read_table("out.parquet").to_pylist()[0].items()
        >= {"zip": "01234", "card": "4000000000000000001"}.items()
    )


def test_a_field_that_appears_late_gets_a_column(score, readings, as_jsonl, read_in_blocks):
    read_in_blocks(1000)
    result = score(
        as_jsonl([*readings, {"late": 5}]), "--output-format", "csv", "--ignore", "late", name="in.jsonl"
    )
    assert result.rows[-1]["late"] == "5"


def test_rare_fields_do_not_each_get_a_column(score, as_jsonl):
    rows = [{"x": index % 7, "items": {f"sku{index}": 1}} for index in range(3000)]
    result = score(as_jsonl(rows), "--ignore", "items", "--output-format", "csv", name="in.jsonl")
    assert len(result.rows[0]) < 110
    assert (result.rows[5]["items.sku5"], result.rows[-1]["other_fields"]) == ("1", '{"items.sku2999":1}')


@pytest.mark.parametrize("flag", ["-o", "--report", "--state"])
@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
def test_never_writes_over_the_input(cli, tmp_path, flag, link):
    path = tmp_path / "in.csv"
    path.write_text("a\n1\n")
    if link:
        getattr(tmp_path / "link", link)(path)
    result = cli("score", "in.csv", flag, "link" if link else path)
    assert result.status == 2
    assert "same file as the input" in result.err
    assert path.read_text() == "a\n1\n"


def test_a_failure_halfway_leaves_nothing(score, readings, as_csv, tmp_path, read_in_blocks):
    read_in_blocks(1000)
    (tmp_path / "out.csv").write_text("yesterday")
    cut = gzip.compress(as_csv(readings).encode())[:-300]
    result = score(cut, "-o", "out.csv", "--state", "model", "--report", "out.html")
    assert result.status == 2
    assert "cannot be read to its end" in result.err
    assert (tmp_path / "out.csv").read_text() == "yesterday"
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out.csv"}


def test_a_private_output_stays_private(score, tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    score("a\n1\n", "-o", "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600
