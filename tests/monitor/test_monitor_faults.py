"""Each kind of fault pages once and says what it is; clean streams page seldom."""

import re

import numpy as np
import pandas as pd
import pytest
from paging import DAY, HOUR, MONDAY, pages, plant, quick, run, story, times
from scipy.signal import lfilter

from streamlof import Fields, Monitor, StreamLOF, load
from streamlof.fields.values import CARRIED

AT = 2_500


def test_a_shift_opens_is_named_and_closes():
    rows = plant(4_000)
    rows.loc[AT : AT + 419, "flow"] -= 8
    found = run(rows)
    assert story(found.notices) == [
        ("opened", "outlier", "flow"),
        ("escalated", "shift", "flow"),
        ("closed", "shift", "flow"),
    ]
    opened, _, closed = found.notices
    incident = closed.incident
    assert (opened.row, opened.time, opened.incident.end) == (AT, MONDAY + 60 * AT, None)
    assert (incident.id, incident.key, incident.start) == (opened.incident.id, None, opened.time)
    assert 420 <= incident.rows <= 425
    assert incident.end == incident.start + 60 * (incident.rows - 1)
    assert incident.observed == rows["flow"].min()
    assert incident.peak == MONDAY + 60 * rows["flow"].argmin()
    assert re.fullmatch(r"flow fell to 23\.\d \(usually 31\.\d to 32\.\d\) for 7 hours", incident.summary)
    assert np.flatnonzero(found.in_incident).tolist() == list(range(AT, closed.row))
    assert incident.severity > opened.incident.severity


def test_a_spike_in_one_of_many_fields_pages_on_its_row():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(3_000, 25)))
    rows.loc[AT, 11] = 12
    found = run(rows)
    assert story(found.notices) == [("opened", "outlier", 11), ("closed", "outlier", 11)]
    assert found.notices[0].row == AT
    assert found.notices[1].incident.summary.startswith("column 11 rose to 12.0 (usually -2")


def test_a_wider_spread_is_a_shift():
    rows = plant(4_000)
    rows.loc[AT : AT + 499, "heat"] = 70 + 4 * (rows["heat"] - 70)
    found = run(rows)
    assert pages(found)[0].row < AT + 30
    assert story(found.notices)[-1] == ("closed", "shift", "heat")
    assert "heat swung" in found.notices[-1].incident.summary
    assert found.in_incident[AT + 30 : AT + 500].all()


def test_fields_that_part_are_found_by_the_detector():
    rng = np.random.default_rng(0)
    inlet = 5 * rng.normal(size=3_000)
    outlet = inlet + 0.1 * rng.normal(size=3_000)
    outlet[AT : AT + 50] *= -1
    [first, *_] = pages(run(pd.DataFrame({"inlet": inlet, "outlet": outlet})))
    assert AT <= first.row < AT + 10
    assert set(first.incident.fields) <= {"inlet", "outlet"} != set()
    assert "unusual" in first.incident.summary
    name = first.incident.fields[0]
    assert f"{name} ({(inlet if name == 'inlet' else outlet)[first.row]:.4g})" in first.incident.summary


def test_a_page_for_a_new_category_names_it():
    rows = plant(3_000).assign(status=np.random.default_rng(1).choice(["ok", "busy"], 3_000))
    rows.loc[AT : AT + 20, "status"] = "FAIL"
    monitor = Monitor()
    [page] = pages(run(rows[: AT + 5], monitor=monitor), AT)
    assert page.incident.summary == "status ('FAIL') was unusual"
    assert load(monitor.save()).incidents[0].summary.startswith(page.incident.summary)


def test_a_spread_that_collapses_is_a_shift():
    rows = plant(4_000)
    rows.loc[AT : AT + 499, "heat"] = 70 + (rows["heat"] - 70) / 10
    found = run(rows)
    assert story(found.notices) == [("opened", "shift", "heat"), ("closed", "shift", "heat")]
    assert found.notices[0].incident.summary.startswith("heat barely moved from")
    assert found.in_incident[AT + 50 : AT + 500].all()


def test_an_uptime_counter_is_not_stuck():
    assert run(plant(1_000).assign(uptime=60.5 * np.arange(1_000))).notices == []


def test_a_field_that_joins_and_a_fault_that_worsens_escalate():
    rows = plant(4_000)
    rows.loc[AT:, "flow"] -= 3
    rows.loc[AT + 300 :, "heat"] += 20
    rows.loc[AT + 600 :, "flow"] -= 20
    told = pages(run(rows), AT + 100)
    assert [(page.event, page.row) for page in told] == [("escalated", AT + 300), ("escalated", AT + 600)]
    assert told[1].incident.fields == ("flow", "heat")


def test_slow_wear_is_a_drift():
    rows = plant(30_000)
    rows["heat"] += np.clip(np.arange(30_000) - 8_000, 0, None) / 800
    told = pages(run(rows, monitor=quick()))
    drifts = [page for page in told if page.incident.cause == "drift"]
    assert len(told) <= 5
    assert 8_000 < drifts[0].row < 16_000
    assert {(page.incident.id, page.incident.fields) for page in drifts} == {
        (drifts[0].incident.id, ("heat",))
    }
    assert drifts[0].incident.summary.startswith("heat drifted up to a mean of 7")


@pytest.mark.parametrize(("step", "rows_to_accept"), [(60.0, 3_000), (20.0, DAY // 20), (None, 3_000)])
def test_an_unanswered_shift_is_accepted_after_thousands_of_rows_and_a_day(step, rows_to_accept):
    rows = plant(9_000)
    rows.loc[AT:, "flow"] += 5
    rows.loc[8_500, "flow"] += 5
    found = quick().detect_many(rows, step and times(len(rows), step=step))
    closed = next(notice for notice in found.notices if notice.event == "closed" and notice.row > AT)
    assert closed.row - AT == pytest.approx(rows_to_accept, abs=10)
    assert closed.incident.summary.endswith("accepted as the new normal")
    assert [page.row for page in pages(found, closed.row)] == [8_500]


def test_without_time_an_incident_counts_rows():
    rows = plant(3_000)
    rows.loc[AT : AT + 2, "flow"] += 9
    notice = Monitor().detect_many(rows).notices[-1]
    assert (notice.time, notice.incident.start) == (None, AT)
    assert notice.incident.summary.endswith(f"for {notice.incident.rows} rows")


def test_an_incident_from_before_there_was_time_is_dated_by_the_first_time():
    rows, monitor = plant(1_700), Monitor()
    rows.loc[1_400:1_599, "flow"] += 9
    monitor.learn_many(rows[:1_500])
    [closed] = run(rows[1_500:], monitor=monitor).notices
    assert (closed.incident.start, closed.incident.end) == (MONDAY, MONDAY + 99 * 60)


def test_a_long_slide_outranks_a_brief_dip_that_went_further():
    heat = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=12_000))
    heat[3_000:3_020] -= np.linspace(0, 70, 20)
    heat[10_000:10_900] -= np.minimum(np.arange(900) / 10, 45)
    closed = [notice for notice in run(pd.DataFrame({"heat": heat})).notices if notice.event == "closed"]
    worst = max(closed, key=lambda notice: notice.incident.severity)
    assert worst.row > 10_800
    assert (worst.incident.cause, worst.incident.summary[:9]) == ("shift", "heat fell")


def test_stuck_and_missing_fields_have_incidents_of_their_own():
    rows = plant(3_500)
    rows.loc[AT : AT + 599, "flow"] = 32.125
    rows.loc[AT + 100 : AT + 499, "pressure"] = np.nan
    rows.loc[AT + 300, "heat"] = 120
    found = run(rows)
    assert story(found.notices) == [
        ("opened", "stuck", "flow"),
        ("opened", "missing", "pressure"),
        ("opened", "outlier", "heat"),
        ("closed", "outlier", "heat"),
        ("closed", "missing", "pressure"),
        ("closed", "stuck", "flow"),
    ]
    missing, stuck = (notice.incident for notice in found.notices[-2:])
    assert (stuck.rows, stuck.summary) == (600, "flow was stuck at 32.125 for 10 hours")
    assert (missing.rows, missing.summary) == (400, "pressure was missing for 7 hours")


def test_unreadable_values_count_as_missing_even_when_they_raise():
    rows = plant(600).to_dict("records")
    monitor = Monitor()
    monitor.learn_many(rows[:500], times(500))
    for row, t in zip(rows[500:515], times(15, 500), strict=True):
        with pytest.raises(ValueError, match="flow"):
            monitor.detect_one(row | {"flow": "ERR"}, t)
    back = monitor.detect_one(rows[515], MONDAY + 60 * 515)
    assert story(back.notices) == [("opened", "missing", "flow"), ("closed", "missing", "flow")]


def test_a_slow_tag_is_not_stuck_and_a_dead_one_is_missing():
    rows = plant(3_000).to_dict("records")
    for at in range(1, 3_000):
        if at % 30 or at > AT:
            rows[at] |= {"flow": rows[at - 1]["flow"], CARRIED: ["flow"]}
    notices = Monitor().detect_many(rows, times(len(rows))).notices
    assert story(notices) == [("opened", "missing", "flow")]
    assert AT < notices[0].row < AT + 200


def test_a_constant_that_moves_pages():
    rows = plant(3_000).assign(setpoint=5.0)
    rows.loc[AT : AT + 199, "setpoint"] = 5.5
    found = run(rows)
    assert pages(found)[0].row == AT
    assert found.in_incident[AT : AT + 200].all()
    assert found.notices[-1].incident.summary.startswith("setpoint rose to 5.50 (usually 5.00)")


def test_a_meter_is_judged_by_its_rate():
    steps = np.random.default_rng(0).poisson(50, 3_000).astype(float)
    steps[AT : AT + 15] = 0
    found = run(pd.DataFrame({"litres": steps.cumsum()}))
    assert pages(found)[0].row == AT
    assert pages(found)[0].incident.summary.startswith("the rate of litres fell to 0")


def test_a_log_field_is_told_in_its_own_units():
    rows = plant(3_000)
    rows.loc[AT, "heat"] = 700
    incident = run(rows, monitor=Monitor(StreamLOF(fields=Fields(log=["heat"])))).notices[0].incident
    assert incident.observed == pytest.approx(700)
    assert 60 < incident.usual[0] < incident.usual[1] < 80


@pytest.mark.parametrize("glitches", [[0], [50], [1_500], range(1_000, 6_000, 150)])
def test_glitches_blind_nothing(glitches):
    rows = plant(7_000)
    rows.loc[list(glitches), "flow"] = -1e9
    rows.loc[6_500:, "flow"] += 2
    found = run(rows, monitor=quick())
    assert len(pages(found, 0, 6_500)) <= 10
    assert pages(found, 6_500)[0].row < 6_510


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, n: rng.normal(size=(n, 4)),
        lambda rng, n: rng.poisson(0.3, (n, 2)),
        lambda rng, n: rng.lognormal(size=(n, 2)),
        lambda rng, n: rng.normal(size=(n, 2)).cumsum(axis=0),
        lambda rng, n: lfilter([0.1], [1, -0.995], rng.normal(size=(n, 1)), axis=0).round(),
        lambda rng, n: np.where(rng.random((n, 2)) < [0, 0.8], np.nan, rng.normal(size=(n, 2))),
    ],
    ids=["noise", "counts", "heavy tails", "random walk", "coarse", "sparse"],
)
def test_clean_streams_seldom_page(make):
    assert len(pages(run(pd.DataFrame(make(np.random.default_rng(0), 20_000))))) <= 6


def pump(is_on, seed=0):
    return pd.DataFrame({"flow": 30.0 * is_on + np.random.default_rng(seed).normal(size=len(is_on))})


@pytest.mark.parametrize("step", [30.0, 300.0, 3_600.0])
def test_a_daily_routine_is_learnt_at_any_rate_and_its_absence_pages(step):
    days = 12 if step < 3_600 else 40
    t = times(int(days * DAY / step), step=step)
    day, hour = (t - MONDAY) // DAY, t % DAY / HOUR
    found = run(pump((hour >= 9) & (hour < 17) & (day != days - 1)), t, quick())
    told = [page for page in pages(found) if page.time > MONDAY + 5 * DAY]
    assert 0 <= told[0].time - (MONDAY + (days - 1) * DAY + 9 * HOUR) <= HOUR
    assert "flow fell" in told[0].incident.summary
    assert "at this time" in told[0].incident.summary


def test_weekends_are_learnt_and_a_weekday_off_pages():
    t = times(31 * 288, step=300.0)
    day, hour = (t - MONDAY) // DAY, t % DAY / HOUR
    found = run(pump((hour >= 9) & (hour < 17) & (day % 7 < 5) & (day != 29)), t, quick())
    assert {(page.time - MONDAY) // DAY for page in pages(found, 16 * 288)} == {29}


@pytest.mark.parametrize(("timezone", "is_quiet"), [("America/New_York", True), ("UTC", False)])
def test_routines_keep_local_time_when_the_clocks_change(timezone, is_quiet):
    t = times(20 * 288, -10 * 288, 300.0)
    hour = pd.to_datetime(t, unit="s", utc=True).tz_convert("America/New_York").hour.to_numpy()
    found = run(pump((hour >= 9) & (hour < 17)), t, quick(timezone=timezone))
    assert (pages(found, 15 * 288) == []) == is_quiet


def test_a_machine_that_comes_and_goes_at_random_is_learnt_in_the_end():
    spells = np.random.default_rng(0).integers(400, 900, 40)
    is_on = np.repeat(np.arange(40) % 2, spells)
    found = quick().detect_many(pump(is_on))
    assert pages(found, 0, 2_000)
    assert len(pages(found, len(is_on) // 2)) <= 2
