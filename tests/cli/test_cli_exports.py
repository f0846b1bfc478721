"""Tables in the shapes that loggers, inverters and databases export score as their clean twins."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import pytest

ROWS = 120


@pytest.fixture
def plant():
    random = np.random.default_rng(1)
    start = datetime(2026, 3, 1)
    return [
        (
            start + timedelta(minutes=10 * index),
            round(random.normal(1000, 80)),
            round(random.normal(21, 1), 2),
        )
        for index in range(ROWS)
    ]


def lines(rows, form="{0},{1},{2}"):
    return "".join(form.format(*row, n=number) + "\n" for number, row in enumerate(rows, 1))


def clean(rows):
    return "time,power,temp\n" + lines(rows)


def toa5(rows, program="7731"):
    return (
        f'"TOA5","North","CR1000","4711","CR1000.Std.32","CPU:met.CR1","{program}","TenMin"\n'
        '"TIMESTAMP","RECORD","power","temp"\n"TS","RN","W","Deg C"\n"","","Avg","Smp"\n'
    ) + lines(rows, '"{0}",{n},{1},{2}')


def sunny(rows):
    return (
        "sep=;\nVersion CSV1|Tool SE|Linebreaks CR/LF|Delimiter semicolon|Decimalpoint comma|Precision 3\n\n"
        ";SN: 2100123456;SN: 2100123456\n;SB 3000TL-20;SB 3000TL-20\n;2100123456;2100123456\n"
        ";power;temp\n;Analog;Analog\ndd/MM/yyyy HH:mm:ss;W;°C\n"
    ) + lines(rows, "{0:%d/%m/%Y %H:%M:%S};{1};{2}").replace(".", ",")


def hobo(rows):
    header = (
        '"Plot Title: shed"\n"#","Date Time, GMT+00:00","power","temp","Coupler Attached","End Of File"\n'
    )
    return header + lines(rows, "{n},{0:%Y/%m/%d %I:%M:%S %p},{1},{2}")[:-1] + ",,Logged\n"


def influx(rows):
    return (
        "#group,false,false,true,true,false,false,false\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,double\n"
        "#default,_result,,,,,,\n,result,table,_start,_stop,_time,power,temp\n"
    ) + lines(rows, ",,,2026-03-01T00:00:00Z,2026-04-01T00:00:00Z,{0:%Y-%m-%dT%H:%M:%SZ},{1},{2}")


def under(*more):
    return lambda rows: "\n".join(["time,power,temp", *more, lines(rows)])


def in_blocks(write, between=""):
    return lambda rows: between.join(write(rows[start : start + 40]) for start in range(0, ROWS, 40))


SHAPES = {
    "sunny explorer": sunny,
    "hobo": hobo,
    "influx": influx,
    "units as dashes": under("-,-,-"),
    "dashes and a unit": under("-,W,--"),
    "a rule": under("----,-----,----"),
    "units in brackets": under("[dd.MM.yyyy HH:mm],[W],[°C]"),
    "descriptions": under("Zeit,Leistung am Netz,Temperatur", ",W,°C", ",Mittel,Probe"),
    "codes": under("20d,14n,10s"),
    "a ratio's unit": under("UTC,W,1"),
    "spaced signs": lambda rows: "time,power,temp\n" + lines(rows, "{0},+ {1},+{2}"),
    "a column never written": lambda rows: "time,power,temp,Comment\n" + lines(rows),
    "a title between": lambda rows: clean(rows[:50]) + "After the service,,\n" + clean(rows[50:]),
    "limits": under(",2000,60", ",W,°C"),
    "remarks above": lambda rows: "# station 4, north field, logger 2\n# \n" * 300 + clean(rows),
    "remark as header": lambda rows: "# made by a script\n# " + clean(rows),
    "remarks between": lambda rows: clean(rows[:50]) + '# battery "changed, 3.1,2\n#\n' + lines(rows[50:]),
    "row commented out": lambda rows: clean(rows[:50]) + lines(rows[:1], "#{0},9,9") + lines(rows[50:]),
    "header again": in_blocks(clean),
    "header again with marks": in_blocks(lambda rows: "\ufeff" + clean(rows)),
    "titled blocks": in_blocks(lambda rows: f"Export of {rows[0][0]:%H:%M}\n" + under(",W,°C")(rows), "\n"),
    "sunny explorer again": in_blocks(sunny),
    "influx again": in_blocks(influx, "\n"),
    "columns move": lambda rows: clean(rows[:50]) + "temp,time,power\n" + lines(rows[50:], "{2},{0},{1}"),
    "a later block in kW": lambda rows: (
        under(",W,°C")(rows[:50]) + under(",kW,°C")([(t, w / 1000, c) for t, w, c in rows[50:]])
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_stacked_and_repeated_headers(score, plant, shape):
    result = score(SHAPES[shape](plant), "--gap")
    assert result.status == 0, result.err
    assert result.scores == score(clean(plant), "--gap").scores
    assert "Features: power, temp" in result.message


@pytest.mark.parametrize(
    "header",
    [
        "power,temp\nwatts at the meter,\n",
        "power,temp\nW,1\n",
        "power,temp\n-,-\n",
        "Source,Latitude\nSurvey,39.7\npower,temp\n",
        "Logger 5\n4711,2\npower,temp\nW,Deg C\nAvg,Smp\n",
    ],
)
def test_stacked_headers_with_no_time(score, plant, header):
    result = score(header + lines(plant, "{1},{2}"))
    assert (result.status, result.scores) == (0, score(clean(plant)).scores)
    assert "Features: power, temp" in result.message


@pytest.mark.parametrize("block", [61, 1 << 19])
def test_a_logger_that_was_restarted(score, plant, read_in_blocks, block):
    expected = score(clean(plant), "--gap").scores
    read_in_blocks(block)
    result = score(toa5(plant[:70]) + toa5(plant[70:], program="902"), "--gap", "--ignore", "RECORD")
    assert (result.status, result.scores) == (0, expected)
    assert "4 lines, the first at line 75, held a remark or the header again" in result.message


def test_a_later_header_with_a_new_column_is_named(score, plant):
    result = score(clean(plant[:50]) + "time,power,wind\n" + lines(plant[50:]))
    assert result.status == 2
    assert "another header on line 52, with the new column 'wind'" in result.message


def test_names_on_two_lines(score, plant):
    result = score(",Pump 1,,Pump 2,\n,flow,temp,flow,temp\ntime,,,,\n" + lines(plant, "{0},{1},{2},{2},{1}"))
    assert "Time: time Features: Pump 1 flow, Pump 1 temp, Pump 2 flow, Pump 2 temp" in result.message


@pytest.mark.parametrize("first", ["#1001", "#N/A"])
def test_a_value_that_starts_like_a_remark_is_data(score, first):
    others = [f"#{1002 + n}" if first == "#1001" else n % 5 for n in range(30)]
    text = "order,amount\n" + "".join(f"{order},{n * 7 % 11}\n" for n, order in enumerate([first, *others]))
    assert len(score(text).scores) == 31


@pytest.mark.parametrize("row", ["2026-02-28 23:50:00,ERR,FAIL", "ERR,ERR,ERR", ",990,20.5", "soon,990,20.5"])
def test_an_odd_first_row_is_not_taken_for_a_header(score, plant, row):
    assert len(score(under(row)(plant)).rows) == ROWS + 1


def test_a_row_that_reads_like_the_title_is_data(score):
    rows = "".join(f"Pump {n % 3},{n * 7 % 11}\n" for n in range(30))
    assert len(score(f"Pump 1\npump,flow\n{rows}\nPump 2,\npump3,\n{rows}").rows) == 62


def with_power(rows, spell):
    return [(time, spell(watts), temp) for time, watts, temp in rows]


PREFIXED = {
    "kW": lambda watts: f"{watts / 1000:g} kW" if watts >= 1000 else f"{watts} W",
    "touching": lambda watts: f"{watts / 1000:g}kW" if watts >= 1000 else f"{watts}W",
    "comma": lambda watts: f'"{watts / 1000:.4f} MWh"'.replace(".", ",") if watts % 2 else f"{watts} kWh",
    "ms": lambda watts: f"{watts / 1000:.3E} s" if watts > 990 else f"{watts} ms",
    "rates": lambda watts: f"{watts / 1000} L/min" if watts % 3 else f"{watts} ml/min",
}


@pytest.mark.parametrize("spelling", PREFIXED)
def test_prefixes_of_one_unit(score, plant, spelling):
    result = score(clean(with_power(plant, PREFIXED[spelling])), "--neighbors", 5)
    assert result.scores == score(clean(plant), "--neighbors", 5).scores
    assert "'power' is read in" in result.message


def test_prefixes_in_json(score, plant, as_jsonl):
    rows = csv.DictReader(io.StringIO(clean(with_power(plant, PREFIXED["kW"]))))
    assert score(as_jsonl(rows), name="in.jsonl").scores == score(clean(plant)).scores


def test_a_prefix_that_comes_late(score, plant, read_in_blocks):
    expected = score(clean(plant)).scores
    read_in_blocks(200)
    rows = with_power(plant[:90], "{} W".format) + with_power(plant[90:], lambda watts: f"{watts / 1000} kW")
    assert score(clean(rows)).scores == expected


@pytest.mark.parametrize(("usual", "other"), [("°C", "°F"), ("W", "kWh"), ("min", "in"), ("bar", "psi")])
@pytest.mark.parametrize("at", [1, 100])
def test_different_units_are_named(score, plant, usual, other, at):
    rows = with_power(plant[:at], f"{{}} {usual}".format) + with_power(plant[at:], f"{{}} {other}".format)
    result = score(clean(rows))
    assert result.status == 2
    assert f"'power' is in both {usual} and {other}: '{rows[at][1]}' (line {at + 2})" in result.message


def test_a_bare_number_among_prefixes_is_not_guessed(score, plant):
    rows = with_power(plant, PREFIXED["kW"])
    assert score(clean([*rows, (plant[-1][0], "0", 20)])).status == 0
    assert "a number with no unit, among others in W and kW" in score(clean(rows + plant[-1:])).message


@pytest.mark.parametrize("words", [("12A", "14B", "3C", "7F"), ("12 Elm", "5 Oak", "9 High"), ("1st", "2nd")])
def test_words_that_start_with_a_number_stay_words(score, plant, words):
    result = score(clean(with_power(plant, lambda watts: words[watts % len(words)])))
    assert result.status == 0
    assert "Categories: power" in result.message
