"""How values become features: roles, missing values, nesting, forms of a batch, and limits."""

import contextlib
import enum
import math
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import START, bits, payments, random_cuts

from streamlof import BadRow, Fields, LocalOutlierFactor, PerKey, infer_role, load


def trained(events, **fields):
    model = LocalOutlierFactor(3, fields=Fields(**fields))
    model.learn_many(events)
    return model


def scores(events, **fields):
    return LocalOutlierFactor(3, fields=Fields(**fields)).detect_many(events).score.tolist()


WAVE = [math.sin(i) for i in range(40)]


@pytest.mark.parametrize(
    ("name", "value", "role"),
    [
        *[
            ("x", value, "number")
            for value in (1, 2.5, True, " 12.5", "1e3", "TRUE", Decimal(1), timedelta(1))
        ],
        *[("x", value, "category") for value in ("fuel", "2026_01", "12,5", UUID(int=1))],
        *[("x", value, None) for value in (None, math.nan, "", " NA ", "null", "None", pd.NA, pd.NaT)],
        *[
            ("x", value, "time")
            for value in ("2026-03-01T10:00", date(2026, 3, 1), np.datetime64("2026-03-01"))
        ],
        *[(name, 1.7e9, "time") for name in ("time", "ts", "createdAt", "event_time_ms")],
        *[(name, 17, "id") for name in ("id", "ID", "_id", "uuid")],
        *[(name, 17, "category") for name in ("user_id", "userId", "user.id")],
        *[(name, 1.7e9, "number") for name in ("lat", "bytes", "paid", "uptime")],
        ("response_time", 0.25, "number"),
        ("time", "inf", "number"),
    ],
)
def test_inferred_role(name, value, role):
    assert infer_role(name, value) == role


def test_an_analysts_events_go_in_as_they_are():
    model = PerKey(LocalOutlierFactor(), "card")
    model.learn_many([x | {"order_id": 5000 + i} for i, x in enumerate(payments(0, 90))])
    assert model.roles == {
        **{
            "id": "id",
            "receipt": "id",
            "order_id": "id",
            "time": "time",
            "card": "key",
            "merchant": "category",
        },
        **dict.fromkeys(["amount", "items", "lat", "online", "tip"], "number"),
    }


@pytest.mark.parametrize(
    "spell", [str, Decimal, np.float32, np.int8, lambda v: f" {v}.0 ", timedelta(seconds=1).__mul__]
)
def test_spellings_of_a_number(spell):
    values = [i * i % 23 for i in range(40)]
    assert scores([{"x": spell(v)} for v in values]) == scores([{"x": float(v)} for v in values])


def test_nanosecond_durations_are_seconds_in_every_row():
    durations = np.array([i * i % 23 for i in range(40)], "m8[s]").astype("m8[ns]")
    expected = trained([{0: i * i % 23} for i in range(40)]).window_outliers(9)
    assert trained([{0: value} for value in durations]).window_outliers(9) == expected
    assert trained(durations[:, None]).window_outliers(9) == expected


@pytest.mark.filterwarnings("ignore:.*converting a masked element")
@pytest.mark.parametrize("missing", [None, math.nan, "", "NA", "null", "None", pd.NA, np.ma.masked], ids=repr)
def test_a_missing_number_is_the_median_and_not_zero(missing):
    model = trained([{"x": 100 + x, "y": x} for x in WAVE[:39]])
    median = np.median([100 + x for x in WAVE[:39]])
    assert model.score_one({"x": missing, "y": 0.1}) == model.score_one({"x": median, "y": 0.1})
    assert model.score_one({"y": 0.1}) == model.score_one({"x": median, "y": 0.1})


def test_a_missing_category_is_the_commonest():
    model = trained([{"x": x, "shop": "aab"[i % 3]} for i, x in enumerate(WAVE)])
    missing, a, b = (model.score_one({"x": 0.1, "shop": shop}) for shop in (None, "a", "b"))
    assert missing == a != b


def test_codes_marked_categorical_have_no_order_and_one_spelling():
    class Code(enum.Enum):
        GROCER = 5411

    model = trained([{"x": x, "code": 5411} for x in WAVE], categorical="code")
    seen = {
        model.score_one({"x": 0, "code": code}) for code in (5411, 5411.0, "5411", Decimal(5411), Code.GROCER)
    }
    unseen = {model.score_one({"x": 0, "code": code}) for code in (5412, 9999, "other")}
    assert len(seen) == len(unseen) == 1 and min(unseen) > 3 * min(seen)


def test_log_fields():
    values = [1000 * x**5 for x in WAVE]
    logs = [math.copysign(math.log1p(abs(v)), v) for v in values]
    assert scores([{"x": v} for v in values], log="x") == scores([{"x": v} for v in logs])


@pytest.mark.parametrize(
    ("period", "spell"),
    [
        (24, lambda minutes: minutes / 60 % 24),
        ("day", lambda minutes: f"{minutes // 60 % 24}:{minutes % 60:02}"),
        ("day", lambda minutes: (START + timedelta(minutes=minutes)).isoformat()),
        ("day", lambda minutes: (START + timedelta(minutes=minutes)).time()),
    ],
)
def test_cyclic_fields_wrap_round(period, spell):
    model = trained([{"when": spell(minutes)} for minutes in range(0, 60, 2)], cyclic={"when": period})
    assert model.score_one({"when": spell(-2)}) < 2 < 50 < model.score_one({"when": spell(720)})


def test_the_gap_is_the_log_of_the_seconds_since_the_keys_last_row():
    times = np.cumsum(np.random.default_rng(0).integers(1, 500, 40)).tolist()
    model = PerKey(LocalOutlierFactor(3, fields=Fields(time="t", gap=True)), "key", fallback=False)
    found = model.detect_many([{"key": key, "t": t} for t in times for key in "ab"]).score[::2]
    gaps = [{"gap": gap} for gap in np.diff(times).tolist()]
    assert found[1:].tolist() == pytest.approx(scores(gaps, log="gap"))
    (reason,) = model.explain_one({"key": "a", "t": times[-1] + 7})
    assert (reason.feature, reason.observed) == ("seconds_since_last", 7)


def test_fields_that_are_left_out_play_no_part():
    expected = scores([{"x": x} for x in WAVE])
    events = [
        {"x": x, "id": i, "stamp": f"2026-03-01T00:{i:02}", "n": i * i, "tags": [i]}
        for i, x in enumerate(WAVE)
    ]
    assert scores(events, features="x") == scores(events, ignore=["n", "tags"]) == expected
    assert scores(events, ignore="tags", time="n") == expected


def test_a_named_feature_is_judged_by_its_value_alone():
    assert trained([{"id": 3, "user_id": 4}], features=["id", "user_id"]).roles == {
        "id": "number",
        "user_id": "number",
    }
    with pytest.raises(BadRow, match=r"'at'.*only if it is cyclic"):
        trained([{"at": START}], features="at")


def test_nested_objects_have_dotted_names():
    nested = [{"geo": {"lat": x, "fix": {"age": i % 3}}, "note": {}} for i, x in enumerate(WAVE)]
    flat = [{"geo.lat": x, "geo.fix.age": i % 3} for i, x in enumerate(WAVE)]
    assert scores(nested) == scores(flat) == scores(pd.DataFrame(nested))
    with pytest.raises(BadRow, match=r"'geo\.lat' is given twice"):
        trained([nested[0] | flat[0]])


def test_the_innermost_name_decides():
    x = {"a": {"b": 1, "c": 1, "d": 1}}
    assert trained([x], log="a", categorical="a.b", ignore="a.c").roles == {
        "a.b": "category",
        "a.c": "ignored",
        "a.d": "log",
    }
    assert trained([x], ignore="a", features="a.b").roles == {
        "a.b": "number",
        "a.c": "ignored",
        "a.d": "ignored",
    }


def test_a_word_before_the_first_number_does_not_make_a_category():
    model = trained([{"x": "warming up"}, *({"x": x} for x in WAVE)])
    assert model.roles == {"x": "number"} and model.score_one({"x": 0.5}) < 2 < model.score_one({"x": 9})


def test_a_counter_is_left_out_on_request_unless_it_is_the_only_feature():
    events = [{"row": i, "x": x} for i, x in enumerate(WAVE)]
    assert (
        trained(events).roles["row"]
        == trained(events, skip_counters=True, ignore="x").roles["row"]
        == "number"
    )
    assert trained(events, skip_counters=True).roles["row"] == "counter"
    assert scores(events, skip_counters=True)[10:] == scores(events, ignore="row")[10:]


def test_features_name_the_columns_of_an_array():
    rows = np.random.default_rng(1).normal(size=(30, 2))
    named, plain = trained(rows, features=["b", "a"]), trained([{"b": b, "a": a} for b, a in rows])
    assert named.explain_one({"a": 5, "b": 0}) == plain.explain_one({"a": 5, "b": 0})


@pytest.mark.parametrize("form", [list, lambda rows: np.array(rows, float)])
def test_a_column_without_a_value_yet_still_counts_in_the_width(form):
    model = trained(form([[1.0, None]]))
    model.learn_many(form([[1.0, 2.0]]))
    assert model.roles == {0: "number", 1: "number"}


def typed_table():
    numbers = [i * i % 7 for i in range(40)]
    gappy = [None if i % 9 == 0 else n for i, n in enumerate(numbers)]
    moments = [datetime(2026, 3, 1, n, tzinfo=timezone(timedelta(hours=2))) for n in numbers]
    return pa.table(
        {
            "float32": pa.array(WAVE, pa.float32()),
            "gappy_float": pa.array(gappy, pa.float64()),
            "gappy_int": pa.array(gappy, pa.int16()),
            "gappy_bool": [None if n is None else n > 1 for n in gappy],
            "unsigned": pa.array(numbers, pa.uint64()),
            "decimal": [Decimal(n) / 4 for n in numbers],
            "duration": [None if n is None else timedelta(seconds=n) for n in gappy],
            "dictionary": pa.array([None if n is None else f"c{n}" for n in gappy]).dictionary_encode(),
            "empty": pa.nulls(40),
            "slot": pa.array(moments, pa.timestamp("ns", "Europe/Athens")),
            "day": [date(2026, 3, 1 + n) for n in numbers],
            "at": [datetime(2026, 3, 1, 0, i, tzinfo=UTC) for i in range(40)],
        }
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.to_batches()[0],
        lambda table: iter(table.to_pylist()),
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().convert_dtypes().set_axis(range(40, 0, -1)),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: pl.from_arrow(table),
        lambda table: pl.from_arrow(table).lazy(),
    ],
)
def test_every_type_of_column_equals_its_rows(form):
    fields = {"time": "at", "categorical": ["slot", "gappy_int"], "cyclic": {"day": "week"}}
    assert (
        trained(form(typed_table()), **fields).save() == trained(typed_table().to_pylist(), **fields).save()
    )


@pytest.mark.oracle
@pytest.mark.parametrize("seed", range(12))
def test_messy_rows_in_any_batches_equal_the_loop(seed):
    """Roles change, fields come late and rows are bad, while alerts are being raised."""
    rng = np.random.default_rng(seed)
    odd = [None, "", "None", "n/a", "oops", "7", True, math.inf, [1], 3]

    def event(i):
        x = {"key": "ab"[rng.integers(2)], "x": rng.normal(), "shop": "abc"[rng.integers(3)], "skip": None}
        x |= {"late": "fault" if i < 33 else rng.normal()} if i > 30 else {}
        x |= {"row": i, "ref": f"r{i}"} if i > 50 else {}
        return {name: odd[rng.integers(len(odd))] if rng.random() < 0.04 else v for name, v in x.items()}

    events = [event(i) for i in range(150)]
    lone = LocalOutlierFactor(3, 30, threshold=0.5, fields=Fields(ignore="skip", skip_counters=True))
    lone = PerKey(lone, "key") if seed % 2 else lone
    expected = []
    for x in events:
        with contextlib.suppress(BadRow):
            expected.append(repr(lone.detect_one(x)))
    for form in list, lambda rows: pd.DataFrame(rows, dtype=object):
        model, found = lone.clone(), []
        for cut in random_cuts(rng, len(events)):
            found += bits(model.detect_many(form(events[cut]), errors="mark"))
            model = load(model.save())
        assert [row for row in found if "score=nan" not in row] == expected
        assert model.save() == lone.save()


def test_the_limit_on_features():
    full = {f"x{i}": 1.0 for i in range(1000)}
    model = trained([full])
    for x in full | {"extra": 1.0}, {"extra": 1.0} | full, {f"y{i}": 1.0 for i in range(100_000)}:
        with pytest.raises(BadRow, match="limit of 1000 features"):
            model.learn_one(x)


def test_fields_that_are_left_out_do_not_pile_up():
    model = trained([{f"{row}-{i}": 1 for i in range(5000)} | {"x": row} for row in range(3)], features="x")
    assert len(model.roles) <= 2001 and model.roles["x"] == "number"


def test_the_limits_on_depth_and_names():
    x = 1.0
    for _ in range(16):
        x = {"a": x}
    assert list(trained([x]).roles) == [".".join("a" * 16)]
    with pytest.raises(BadRow, match="limit of 16 levels"):
        trained([{"a": x}])
    with pytest.raises(BadRow, match="limit of 1000 characters"):
        trained([{"a" * 1001: 1.0}])


def test_a_spreadsheet_error_in_the_first_row_is_a_bad_row():
    model = LocalOutlierFactor()
    found = model.detect_many([{"flow": "#DIV/0!"}, {"flow": "1.5"}], errors="mark")
    assert found.error.tolist() == ["field 'flow': '#DIV/0!' is not a number", None]
    assert model.roles == {"flow": "number"}


@pytest.mark.parametrize(
    "frame_of",
    [
        *(
            lambda c, t=t: pd.DataFrame(c, dtype=t)
            for t in ("float32", "Float32", "Float64", "double[pyarrow]")
        ),
        pl.DataFrame,
        pa.table,
    ],
)
def test_a_null_among_floats_is_missing_in_every_kind_of_frame(frame_of):
    columns = {
        "x": [None if i % 7 == 3 else i % 5 / 2 for i in range(90)],
        "y": [i % 9 / 4 for i in range(90)],
    }
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    assert (
        LocalOutlierFactor().detect_many(frame_of(columns)).score.tolist()
        == LocalOutlierFactor().detect_many(rows).score.tolist()
    )
