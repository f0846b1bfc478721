"""A file as people save it scores exactly as the clean one does, or the message names the cause."""

import csv
import gzip
import re
import unicodedata
from datetime import datetime

import pytest

from streamlof.io.reading import delimited


def german(text):
    return text.replace(",", ";").replace(".", ",")


def below_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


SAVED_AS = {
    "decimal commas": german,
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: german(text).replace(";", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "title": lambda text: "Plant 4, line 2\nExported,2026-04-01\n\n" + text,
    "padded title": lambda text: "Plant 4,,,\n,,,\n" + text,
    "group names": lambda text: "When,Measured,,Where\n" + text,
    "sep line": lambda text: "sep=;\n" + german(text),
    "units": lambda text: below_header(text, ",°C,l/s,"),
    "title and units": lambda text: "Plant 4,,,\n" + below_header(text, ",[degC],[l/s],"),
    "blank rows": lambda text: text.replace("Lyon\n", "Lyon\n\n,,,\n  \n"),
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "trailing delimiter in rows": lambda text: re.sub("(Lyon|Zürich)\n", r"\1,\n", text),
    "trailing delimiter in header": lambda text: text.replace("\n", ",\n", 1),
    "padding": lambda text: text.replace(",", ", "),
    "padding and quotes": lambda text: re.sub(",(Lyon|Zürich)", r', "\1"', text),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text[:5000]) + text[5000:],
    "gzip": lambda text: gzip.compress(text.encode()),
    **{
        f"missing as {word}": lambda text, w=word: text.replace(",,", f",{w},")
        for word in ("NA", "#N/A", "NULL", "nan")
    },
}


@pytest.mark.parametrize("change", SAVED_AS)
def test_saved_another_way(score, readings, as_csv, change):
    clean = as_csv(readings)
    result = score(SAVED_AS[change](clean), "--gap")
    assert result.status == 0, result.err
    assert result.scores == score(clean, "--gap").scores


NUMBERS = {
    "thousands": lambda x: f"{x:,}",
    "thousands points": lambda x: f"{x:_}".replace(".", ",").replace("_", "."),
    "thousands spaces": lambda x: f"{x:_}".replace(".", ",").replace("_", "\xa0"),
    "apostrophes": lambda x: f"{x:_}".replace("_", "'"),
    "exponent": lambda x: f"{x:.6E}",
    "minus sign": lambda x: str(x).replace("-", "−"),
    "brackets": lambda x: f"({-x})" if x < 0 else x,
    "trailing minus": lambda x: f"{-x}-" if x < 0 else x,
    "full width": lambda x: "".join(chr(ord(digit) + 0xFEE0) for digit in str(x)),
    "currency": lambda x: f"${x:,}",
    "unit": lambda x: f"{x} l/s",
}


@pytest.mark.parametrize("spelling", NUMBERS)
def test_numbers(score, readings, as_csv, spelling):
    spelled = [row | {"flow": row["flow"] and NUMBERS[spelling](row["flow"])} for row in readings]
    result = score(as_csv(spelled, delimiter=";"))
    assert result.status == 0, result.err
    assert result.scores == score(as_csv(readings)).scores


def with_times(rows, spell):
    return [row | {"time": spell(datetime.fromisoformat(row["time"]))} for row in rows]


def epoch(time):
    return int((time - datetime(1970, 1, 1)).total_seconds())


DATES = [
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S,000",
    "%Y/%m/%d %H:%M:%S",
    "%d-%b-%y %H:%M:%S",
    "%B %d, %Y %H:%M",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y-%m-%dT%H:%M:%S.000Z",
    "%Y-%m-%d %H:%M:%S +0000",
]


@pytest.mark.parametrize(
    ("spell", "flags"),
    [
        *[pytest.param(lambda t, p=pattern: t.strftime(p), (), id=pattern) for pattern in DATES],
        (epoch, ()),
        (lambda time: epoch(time) * 1000, ()),
        (lambda time: epoch(time) / 86400 + 25569, ("--time-format", "serial")),
        (lambda time: f"{time:%Y%m%d_%H%M}", ("--time", "time", "--time-format", "%Y%m%d_%H%M")),
    ],
)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_dates(score, readings, as_csv, as_jsonl, spell, flags, form):
    write = as_csv if form == "csv" else as_jsonl
    result = score(
        write(with_times(readings, spell)), "--cyclic", "time=day", "--gap", *flags, name=f"in.{form}"
    )
    assert result.status == 0, result.err
    assert result.scores == score(as_csv(readings), "--cyclic", "time=day", "--gap").scores


def test_date_and_time_of_day_in_two_columns(score, readings, as_csv):
    apart = as_csv(readings).replace("time,", "Date,Time,").replace(" ", ",")
    assert score(apart, "--gap").scores == pytest.approx(score(as_csv(readings), "--gap").scores)


def test_order_of_day_and_month_matters_only_for_event_time(score, readings, as_csv):
    early = readings[:150]
    text = as_csv(with_times(early, lambda time: f"{time:%d/%m/%Y %H:%M}"))
    assert score(text).scores == score(as_csv(early)).scores
    refused = score(text, "--gap")
    assert refused.status == 2
    assert "01/03/2026" in refused.err
    assert "--time-format dmy" in refused.err
    assert score(text, "--gap", "--time-format", "dmy").scores == score(as_csv(early), "--gap").scores


def test_a_number_that_reads_two_ways(score):
    text = "a;b\n" + "".join(f"1,{index * 37 % 900 + 100};{index % 7}\n" for index in range(60))
    refused = score(text)
    assert refused.status == 2
    assert "'1,100' in 'a' (line 2)" in refused.err
    assert "--decimal" in refused.err
    for mark, clean in (("comma", text.replace(",", ".")), ("point", text.replace(",", ""))):
        expected = score(clean.replace(";", ","), "--neighbors", 5).scores
        assert score(text, "--decimal", mark, "--neighbors", 5).scores == expected


@pytest.mark.parametrize("block", [37, 700])
def test_block_size_changes_nothing(score, readings, as_csv, read_in_blocks, monkeypatch, block):
    rows = with_times(readings, lambda time: f"{time:%m/%d/%Y %H:%M}")
    rows[40]["site"] = 'two\r\n"lines"'
    rows[0]["flow"] = rows[60]["flow"] = "broken"
    text = "Title\r\n\r\n" + german(as_csv(rows, lineterminator="\r\n")).replace("Lyon\r", 'Lyon;"\r', 1)
    whole = score(text, "--gap")
    monkeypatch.setattr(delimited, "_PIECE", block)
    assert score(text, "--gap")[:2] == whole[:2]
    read_in_blocks(block)
    assert score(text, "--gap")[:2] == whole[:2]


def test_another_encoding_names_its_flag(score, readings, as_csv):
    text = as_csv(readings)
    refused = score(text.encode("cp1252"))
    assert refused.status == 2
    assert "--encoding cp1252" in refused.err
    assert score(text.encode("cp1252"), "--encoding", "cp1252").rows == score(text).rows


def test_more_missing_values(score, readings, as_csv):
    clean = as_csv(readings)
    for spelled in ("-9999.0", "Bad Input"):
        result = score(clean.replace(",,", f",{spelled},"), "--missing", "-9999,Bad Input")
        assert result.scores == score(clean).scores


def test_no_header(score, readings, as_csv):
    header, rows = as_csv(readings, quoting=csv.QUOTE_ALL).split("\n", 1)
    assert list(score(rows).rows[0])[:2] == ["column1", "column2"]
    assert score(rows, "--columns", header).scores == score(as_csv(readings)).scores


def test_header_one_name_short(score, readings, as_csv):
    text = as_csv([{"n": 2 * index + 1} | row for index, row in enumerate(readings)]).removeprefix("n,")
    result = score(text)
    assert result.rows[1]["row"] == "3"
    assert result.scores == score(as_csv(readings)).scores
    refused = score(as_csv(readings).replace("flow,", ""))
    assert refused.status == 2
    assert "3 names, but rows have 4 fields" in refused.err
    assert "--columns" in refused.err


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("a;b\n1,5;2,5\n", ["a", "b"], 1),
        ("Temp, C;Flow, l\n1,5;2,5\n3,5;1,2\n", ["Temp, C", "Flow, l"], 2),
        ("value\n1\n2\n", ["value"], 2),
        ("a b\n1  2\n3  4\n", ["a", "b"], 2),
        (",0,1\n0,1.5,2.5\n1,2.5,3.5\n", ["", "0", "1"], 2),
        ("0,1,2\n5,1,2\n", ["0", "1", "2"], 1),
        ("colour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("Shapes,\n\ncolour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("Report,Plant 4\n\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("Report\nV,A\n1,2\n3,4\n", ["V", "A"], 2),
        ("a,b\nBad,Bad\n1,2\n3,4\n5,6\n", ["a", "b"], 4),
        ("a,b,c\n1,2\n3,4,5\n6,7,8,9\n1,2,3\n4,5,6\n", ["a", "b", "c"], 5),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_finds_the_table(score, text, names, count):
    result = score(text)
    header, *rows = result.out.splitlines()
    assert re.split(re.escape(header[-6]), header)[:-3] == names
    assert len(rows) == count


@pytest.mark.parametrize(
    ("name", "rows", "said"),
    [
        ("nab_disk_write_bytes.csv", 4730, "Features: value"),
        ("nab_machine_temperature.csv", 22695, "Time: timestamp"),
        ("occupancy_datatest.txt", 2665, "Left out: row (row numbers)"),
        ("skab_valve1_0.csv", 1147, "'anomaly' looks like a label"),
    ],
)
def test_real_files(request, cli, data_folder, name, rows, said):
    path = request.config.invocation_params.dir / data_folder / "files" / name
    for flags in ((), ("--window-duration", "2d")):
        result = cli("score", path, *flags)
        assert result.status == 0, result.err
        assert len(result.scores) == rows
        assert said in result.message
