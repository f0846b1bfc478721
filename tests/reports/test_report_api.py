"""`streamlof.report` takes whatever a model takes, and whatever it gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from report_pages import unpack
from verdicts import readings

import streamlof
from streamlof import Fields, LocalOutlierFactor, PerKey, StreamLOF


@pytest.fixture
def X():
    X = readings(400)
    X.loc[300, "heat"] = 95.5
    return X


def data_of(X, model=None, **options):
    found = (model or StreamLOF()).detect_many(X, errors="mark")
    return unpack(streamlof.report(X, found, **options).html)


FORMS = {
    "pandas": lambda X: X,
    "index": lambda X: X.set_index("time"),
    "text": lambda X: X.astype(str),
    "epoch": lambda X: X.assign(time=X.time.astype("datetime64[ms]").astype(int)),
    "polars": pl.from_pandas,
    "lazy": lambda X: pl.from_pandas(X).lazy(),
    "arrow": pa.table,
    "record batch": pa.RecordBatch.from_pandas,
    "records": lambda X: X.to_dict("records"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_times_values_and_worst_row(X, form):
    data = data_of(FORMS[form](X))
    assert (data["axis"], data["incidents"][0]["worst"], data["incidents"][0]["fields"]) == (
        "time",
        300,
        ["heat"],
    )
    assert data["rows"]["time"].tolist() == [time.timestamp() for time in X.time]
    assert data["rows"]["heat"].tolist() == X.heat.tolist()


@pytest.mark.parametrize(("features", "name"), [(None, "1"), (["z", "a"], "a")])
def test_an_array_has_the_names_and_the_times_that_the_model_had(X, features, name):
    array = X[["flow", "heat"]].to_numpy()
    found = LocalOutlierFactor(fields=Fields(features=features)).detect_many(array, t=X.time)
    data = unpack(streamlof.report(array, found).html)
    assert (data["axis"], data["fields"][0]["name"], data["rows"][name][300]) == ("time", name, 95.5)


def test_nested_fields_long_ids_and_bad_values(X):
    rows = [{"id": 2**60 + n, "pump": {"heat": heat}, "tags": [n]} for n, heat in enumerate(X.heat)]
    rows[100]["pump"]["heat"], rows[101] = "hot", None
    data = data_of(rows)
    assert (data["rows"]["pump.heat"][300], data["rows"]["id"][301]) == (95.5, str(2**60 + 301))
    assert "'hot' is not a number" in data["rows"]["note"][100]
    assert np.isnan(data["rows"]["pump.heat"][100:102]).all()


@pytest.mark.parametrize(("key", "expected"), [("site", "b"), (["site", "line"], "b / 7")])
def test_the_key_is_the_models(X, key, expected):
    data = data_of(X.assign(site=["b", "a"] * 200, line=7), PerKey(StreamLOF(), key=key))
    assert data["incidents"][0]["key"] == expected


def test_batches_that_were_read_and_single_rows_give_what_one_batch_does(X, tmp_path):
    X.to_csv(tmp_path / "in.csv", index=False)
    expected = data_of(X)["incidents"]
    model = StreamLOF()
    found = [model.detect_many(batch) for batch in streamlof.read(tmp_path / "in.csv")]
    page = streamlof.report(streamlof.read(tmp_path / "in.csv"), found, tmp_path / "out.html")
    assert unpack((tmp_path / "out.html").read_text("utf-8"))["incidents"] == expected
    assert repr(page) == f"<Report: {page.headline}>"
    rows = X.to_dict("records")
    assert unpack(streamlof.report(rows, map(StreamLOF().detect_one, rows)).html)["incidents"] == expected


def test_times_read_as_they_were_written_though_the_clocks_change(X):
    local = X.time.dt.tz_localize("UTC").add(pd.Timedelta(hours=28 * 24 - 2)).dt.tz_convert("Europe/Berlin")
    for times, zone, shown in [
        (X.time, None, X.time),
        (X.time.astype(str) + "-05:30", "-05:30", X.time),
        (local, "Europe/Berlin", local.dt.tz_localize(None)),
    ]:
        data = data_of(X.assign(time=times))
        assert (data["zone"], data["rows"]["time"].tolist()) == (zone, [time.timestamp() for time in shown])
        assert data["incidents"][0]["start"] == shown[300].timestamp()


def test_times_in_no_order_are_no_axis(X):
    assert data_of(X.sample(frac=1, random_state=0))["axis"] == "line"
    assert data_of(X[::-1])["axis"] == "time"


def test_a_cyclic_time_is_a_field_that_can_be_charted(X):
    data = data_of(X, StreamLOF(fields=Fields(time="time", cyclic={"time": "day"})))
    (number,) = [n for n, field in enumerate(data["fields"]) if field["name"] == "time"]
    assert data["fields"][number]["numeric"]
    assert data["rows"]["time"][90] == 90 * 60


@pytest.mark.parametrize(
    ("rows", "bad", "headline"),
    [
        (0, 0, "Nothing to judge: there are no rows"),
        (5, 0, "Too short to judge: none of 5 rows could be judged"),
        (40, 0, "Too short to judge: only "),
        (250, 150, "Mostly bad rows: 150 of 250 could not be judged"),
    ],
)
def test_what_could_not_be_judged_is_the_first_line(X, rows, bad, headline):
    X = X[:rows].astype({"flow": object})
    X.loc[X.index[rows - bad :], "flow"] = "#VALUE!"
    page = streamlof.report(X, StreamLOF().detect_many(X, errors="mark"))
    assert page.headline.startswith(headline)
    assert page.html.partition("<h1>")[2].startswith(headline)


def test_what_does_not_fit_is_refused_by_name(X):
    found = StreamLOF().detect_many(X)
    for message, arguments, options in [
        ("X has 399 rows, but found has 400", (X[1:], found), {}),
        ("found must be what detect_many returned", (X, found.score), {}),
        ("an iterator can be read only once", (iter([]), [found]), {}),
        ("key names the field 'site'", (X, found), {"key": "site"}),
        ("t has 399 values", (X, found), {"t": X.time[1:]}),
        ("label has 401 values", (X, found), {"label": [0] * 401}),
        ("label must be 0 or 1, False or True, not '-1'", (X, found), {"label": pd.Series([-1, 1] * 200)}),
    ]:
        with pytest.raises(ValueError, match=message):
            streamlof.report(*arguments, **options)
