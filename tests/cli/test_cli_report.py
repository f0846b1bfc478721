"""`streamlof score --report`, from the file to the page in Chromium."""

import numpy as np
import pandas as pd
import pytest
from report_pages import browser, show, unpack  # noqa: F401


@pytest.fixture
def page_of(cli, show, tmp_path):  # noqa: F811
    def run(source, *flags):
        if isinstance(source, pd.DataFrame):
            source.to_csv("in.csv", index=False)
            source = "in.csv"
        cli("score", source, "-o", "out.csv", "--report", "out.html", *flags)
        return show(tmp_path / "out.html")

    return run


@pytest.fixture
def pumps():
    """Three pumps, a reading a minute. The second loses its flow for an hour, and the third falls silent."""
    random = np.random.default_rng(0)
    times = pd.date_range("2026-03-01", periods=2000, freq="min").repeat(3)
    X = pd.DataFrame(
        {"id": [f"r-{n}" for n in range(6000)], "time": times, "pump": ["p1", "p2", "p3"] * 2000}
    )
    X["flow"], X["heat"] = random.normal([[32], [60]], 0.3, (2, 6000)).round(2)
    X.loc[(X.pump == "p2") & X.time.between("2026-03-02 01:00", "2026-03-02 02:00"), "flow"] -= 10
    return X[(X.pump != "p3") | ~X.time.between("2026-03-02 04:00", "2026-03-02 04:29")].reset_index(
        drop=True
    )


@pytest.mark.browser
def test_a_monitors_incidents_by_key_and_cause(page_of, pumps):
    page = page_of(pumps, "--key", "pump")
    assert "shift · pump p2 · 1 h" in page.entries()[0]
    page.click("#worst")
    worst = pumps.loc[pumps.flow.idxmin()]
    assert f"{worst.time} · pump p2 · line {worst.name + 2:,}" in page.text("#detail")
    assert f"flow {worst.flow:g}" in page.text("#detail") and f"id {worst.id}" in page.text("#detail")
    page.select_option("#cause", "silent")
    (silence,) = page.download()
    assert (silence["key"], silence["start"], silence["end"]) == (
        "p3",
        "2026-03-02 03:59:00",
        "2026-03-02 04:30:00",
    )
    page.click("#list .entry")
    assert page.traces("flow", "readings")[0]["x"].count(None) == 2


def test_a_fault_that_is_still_going_is_shown_as_it_stands(score, pumps, tmp_path):
    X = pumps[(pumps.pump == "p2") & (pumps.time < "2026-03-02 01:50")].drop(columns=["time", "pump"])
    score(X.to_csv(index=False), "--report", "out.html")
    incident = unpack((tmp_path / "out.html").read_text("utf-8"))["incidents"][0]
    assert [incident[name] for name in ("open", "start", "end")] == [True, 1502, 1551]
    assert "50 rows" in incident["summary"]


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        ("a,b\n", "Nothing to judge"),
        ("a,b\n1,2\n3,5\n", "Too short to judge"),
        ("a,b\n" + "1,2\n3,5\n" * 40 + "1,inf\n" * 100, "Mostly bad rows: 100 of 180"),
        ("a,b\n" + "1,2\n3,5\n" * 40, "No incidents in 80 rows"),
    ],
    ids=["none", "short", "bad", "clear"],
)
def test_the_first_line(score, tmp_path, text, headline):
    score(text, "--report", "out.html")
    assert (tmp_path / "out.html").read_text("utf-8").partition("<h1>")[2].startswith(headline)


@pytest.mark.browser
def test_the_collapse_of_a_real_machine_comes_first(page_of, data_folder):
    page = page_of(data_folder / "files" / "nab_machine_temperature.csv")
    page.click("#list .entry")
    assert "End 2014-02-09" in page.text("#detail")
    assert "2014-02-08 14:30:00 · line 19,517" in page.text("#detail")
    assert page.text("#detail tbody tr").startswith("value 25.88775208")


@pytest.mark.browser
def test_a_real_labelled_fault_is_drawn_and_is_no_all_clear(page_of, data_folder):
    page = page_of(
        data_folder / "files" / "skab_valve1_0.csv", "--label", "anomaly", "--ignore", "changepoint"
    )
    (fault,) = page.traces(0, "fault") + page.traces(0, "missed")
    assert fault["x"][1:3] == ["2020-03-09 10:24:33", "2020-03-09 10:31:32"]
    assert ("missed" in page.text("h1")) == (fault["name"] == "missed")
    assert not page.text("h1").startswith("No incidents")
