"""Workbooks, JSON documents, and several files as one stream."""

import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlof.io.reading import workbook


@pytest.fixture
def expected(score, readings, as_csv):
    return score(as_csv(readings), "--gap").scores


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def cells(readings):
    rows = [[datetime.fromisoformat(row["time"]), *list(row.values())[1:]] for row in readings]
    return [list(readings[0]), *rows]


def test_a_workbook_with_a_cover_and_titles(cli, readings, expected):
    header, *rows = cells(readings)
    units = ["[dd.MM.yyyy HH:mm]", "[°C]", "[l/s]", None]
    data = [["Plant 4"], [], header, units, *rows[:90], [], header, units, *rows[90:]]
    cover = [["Exported", datetime(2026, 4, 1)], ["Rows", 300]]
    save_book("in.xlsx", Cover=cover, Data=[[None, *row] for row in data], Empty=[])
    result = cli("score", "in.xlsx", "--gap")
    assert (result.status, result.scores) == (0, expected)
    assert "on the sheet 'Data'" in result.err
    assert cli("score", "in.xlsx", "--gap", "-o", "out.parquet").status == 0
    assert pq.read_table("out.parquet")["flow"].to_pylist() == [row["flow"] for row in readings]


def test_sheets_are_chosen_and_never_guessed(cli, readings, expected):
    save_book("in.xlsx", March=cells(readings[:50]), April=cells(readings))
    assert "several sheets of data: March, April. Choose one with --sheet." in cli("score", "in.xlsx").message
    assert "no sheet 'May'. There are: March, April" in cli("score", "in.xlsx", "--sheet", "May").message
    for sheet in ("april", 2):
        assert cli("score", "in.xlsx", "--sheet", sheet, "--gap").scores == expected


@pytest.mark.parametrize("late", ["failed", "#DIV/0!"])
def test_late_text_in_a_sheet_is_a_bad_row(cli, readings, late):
    rows = cells(readings)
    rows[280][2] = late
    save_book("in.xlsx", Data=rows)
    bad = cli("score", "in.xlsx").rows[279]
    assert bad["flow"] == late
    assert bad["error"].startswith("row 281: ")


def test_a_sheet_s_text_stays_text(cli):
    save_book("in.xlsx", Data=[["x", "note"], [1, "@SUM(A1)"], [2, "fine"]])
    assert cli("score", "in.xlsx").rows[0]["note"] == "'@SUM(A1)"


def test_a_workbook_that_would_not_fit_in_memory(cli, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save("far.xlsx")
    assert "spans 17,179,869,184 cells" in cli("score", "far.xlsx").message
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 2_000_000)
    with zipfile.ZipFile("far.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * 3_000_000)
    assert "unpacks to 3 MB, over 2" in cli("score", "far.xlsx").message
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 20_000_000)
    assert "over 100 times its size" in cli("score", "far.xlsx").message


DOCUMENTS = {
    "bare": json.dumps,
    "indented": lambda rows: json.dumps(rows, indent=2),
    "one on a line": lambda rows: "[" + ",\n".join(map(json.dumps, rows)) + "]",
    "wrapped": lambda rows: json.dumps({"ok": 1, "errors": [], "data": rows, "tags": ["a"], "n": 300}) + "\n",
    "wrapped twice": lambda rows: json.dumps({"result": {"note": "[{", "items": rows}}, indent="\t"),
    "in groups": lambda rows: json.dumps([rows[:100], [], rows[100:]]),
}


@pytest.mark.parametrize("block", [97, 1 << 19])
@pytest.mark.parametrize("shape", DOCUMENTS)
def test_a_json_document(score, readings, expected, read_in_blocks, shape, block):
    read_in_blocks(block)
    result = score(DOCUMENTS[shape](readings), "--gap", name="in.json")
    assert (result.status, result.scores) == (0, expected)
    assert [{name: row[name] for name in readings[0]} for row in result.rows] == readings


def test_the_list_is_chosen_and_never_guessed(score, readings, expected):
    text = json.dumps({"links": [{"next": 2}], "page": {"data": readings}})
    refused = score(text, name="in.json")
    assert (refused.status, refused.out) == (2, "")
    assert "'links' and 'page.data'. Name the one to read with --records." in refused.message
    assert score(text, "--records", "page.data", "--gap", name="in.json").scores == expected
    assert "no list 'data', but" in score(text, "--records", "data", name="in.json").message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[\n{"a": 1},\n{"a": 2', "(line 3)"),
        ('[\n{"a": 1},\n{"a": 2}\n', "cut short"),
        ('[{"a": 1} {"a": 2}]', "expecting ']'"),
        ('{\n"a": [{"b": 1}]}\n{"a": 2}', "more follows its end"),
        ("[]", "no list of objects"),
        (json.dumps({"a": list(range(20)), "b": list(range(20))}), "no list of objects"),
        (json.dumps({"columns": ["a"], "data": [[1], [2]]}), "no list of objects"),
        pytest.param("[" * 5000, "nested over", id="deep"),
    ],
)
def test_a_document_that_is_no_list_of_rows(score, text, said):
    result = score(text, name="in.json")
    assert result.status == 2
    assert said in result.message


def test_an_item_that_is_no_object_is_a_bad_row(score):
    assert score('[{"a": 1}, 7, {"a": 2}]', name="in.json").rows[1]["error"] == "item 2: not a JSON object"


def test_events_that_hold_lists_are_not_documents(score, as_jsonl):
    events = [{"total": total, "items": [{"price": 1}, {"price": 2}]} for total in (3, 4, 5)]
    assert [row["total"] for row in score(as_jsonl(events), name="in.json").rows] == [3, 4, 5]
    assert [row["total"] for row in score(as_jsonl(events[:1]), name="in.jsonl").rows] == [3]


def test_several_files_are_one_stream(cli, tmp_path, readings, expected, as_csv, as_jsonl):
    turned = [dict(reversed(row.items())) for row in readings[60:120]]
    (tmp_path / "a.csv").write_text(as_csv(readings[:60]), "utf-8")
    (tmp_path / "b.csv").write_text("Title\n" + as_csv(turned, delimiter=";").replace(".", ","), "utf-16")
    (tmp_path / "c.jsonl").write_text(as_jsonl(readings[120:180]))
    save_book("d.xlsx", Data=cells(readings[180:240]))
    pq.write_table(pa.Table.from_pylist(readings[240:]), "e.parquet")
    result = cli("score", "a.csv", "b.csv", "c.jsonl", "d.xlsx", "e.parquet", "--gap")
    assert (result.status, result.scores) == (0, expected)
    assert [row["site"] for row in result.rows] == [row["site"] for row in readings]


def test_a_later_file_settles_the_order_of_day_and_month(cli, tmp_path, readings, expected, as_csv):
    rows = [row | {"time": f"{datetime.fromisoformat(row['time']):%d/%m/%Y %H:%M}"} for row in readings]
    (tmp_path / "a.csv").write_text(as_csv(rows[:60]), "utf-8")
    (tmp_path / "b.csv").write_text(as_csv(rows[60:]) + "torn\n", "utf-8")
    result = cli("score", "a.csv", "b.csv", "--gap")
    assert result.scores == expected
    assert result.rows[-1]["error"].startswith("b.csv, line 242: ")


def test_files_whose_columns_differ(cli, tmp_path):
    for name, text in {"a": "x,y\n1,2\n", "more": "x,y,z\n3,4,5\n", "other": "x,w\n3,4\n"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "empty").touch()
    grown = cli("score", "a", "empty", "more")
    assert [row["z"] for row in grown.rows] == ["", "5"]
    assert "more adds 'z'" in grown.err
    for second, said in (("other", "other has 'w' where a has 'y'"), ("gone", "gone: No such file")):
        refused = cli("score", "a", second)
        assert (refused.status, refused.out) == (2, "")
        assert said in refused.message
    assert "same file as the input" in cli("score", "a", "more", "-o", "more").message


@pytest.mark.parametrize("header", ["power,n", "Power,N"])
def test_files_whose_headers_state_other_prefixes(cli, score, tmp_path, header):
    watts = [900 + index * 37 % 200 for index in range(80)]
    (tmp_path / "a").write_text("power,n\nW,-\n" + "".join(f"{w},{w % 7}\n" for w in watts[:40]))
    (tmp_path / "b").write_text(f"{header}\nkW,-\n" + "".join(f"{w / 1000},{w % 7}\n" for w in watts[40:]))
    assert (
        cli("score", "a", "b").scores == score("power,n\n" + "".join(f"{w},{w % 7}\n" for w in watts)).scores
    )
