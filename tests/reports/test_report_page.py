"""The page in Chromium, used as a reader would use it."""

import numpy as np
import pandas as pd
import pytest
from report_pages import browser, show  # noqa: F401
from verdicts import Verdicts, readings

from streamlof.reports.api import report

pytestmark = pytest.mark.browser


@pytest.fixture
def page_of(show, tmp_path):  # noqa: F811
    def make(X, alerts, browsing=None, **options):
        report(X, Verdicts(X, alerts), tmp_path / "report.html", **options)
        return show(tmp_path / "report.html", **browsing or {})

    return make


@pytest.fixture
def plant():
    """Forty single alerts for heat, and a collapse of flow for an hour whose highest score is at its end."""
    X = readings(6000)
    alerts = {row: (2.1 + row / 1e4, "heat") for row in range(100, 4100, 100)}
    X.loc[list(alerts), "heat"] = 30.0
    X.loc[5000:5060, "flow"] = 10.0
    X.loc[5030, "flow"] = 1.2345678901234
    return X, alerts | dict.fromkeys(range(5000, 5060), (3.0, "flow")) | {5060: (9.0, "flow")}


def test_the_worst_incident_is_first_and_explained_at_its_worst_row(page_of, plant):
    page = page_of(*plant)
    assert page.text("body").startswith("41 incidents in 6,000 rows The worst: flow was 1.235")
    assert "outlier · 1 h · 61 alerts 2026-03-04 11:20:00 to 12:20:00" in page.entries()[0]
    page.click("#worst")
    assert "At its worst2026-03-04 11:50:00 · row 5,030" in page.text("#detail")
    assert page.text("#detail tbody tr").startswith("flow 1.2345678901234 18.")
    assert page.charted()[0] == "flow"
    start, end = page.span()
    assert "2026-03-04 10:00" < start < "2026-03-04 11:20" and "2026-03-04 12:20" < end < "2026-03-04 14:00"
    page.get_by_role("button", name="Close").click()
    assert page.span()[0] < "2026-03-01 00:00:01"


def test_zooming_reaches_single_readings_in_every_chart(page_of, plant):
    X, alerts = plant
    page = page_of(X, alerts)
    box = page.locator("#stage").bounding_box()
    for _ in range(2):
        before = page.text("#span")
        page.mouse.move(box["x"] + 400, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 460, box["y"] + 100, steps=3)
        page.mouse.up()
        page.locator("#span", has_not_text=before).wait_for()
    assert page.locator("#row").is_hidden()
    seen = X[X.time.between(*page.span())]
    assert 10 < len(seen) < 50
    for name in ("flow", "heat"):
        (points,), (usual,) = page.traces(name, "points"), page.traces(name, "usual")
        assert (points["x"], points["y"]) == (seen.time.astype(str).tolist(), seen[name].tolist())
        assert usual["y"][:2] == pytest.approx([18.04, 21.96], abs=0.1)
    page.mouse.dblclick(box["x"] + 400, box["y"] + 100)
    assert page.text("#span") == "2026-03-01 00:00:00 to 2026-03-05 03:59:00"


def test_every_incident_can_be_sorted_filtered_and_downloaded(page_of, plant):
    page = page_of(*plant)
    first = page.entries()
    page.click("#later-page")
    assert len(set(first + page.entries())) == len(page.download()) == 41
    page.select_option("#sort", "Earliest")
    assert page.entries()[0].endswith("2026-03-01 01:40:00")
    page.fill("#from", "2026-03-03T17:01")
    assert page.text("#count") == "2 of 41 incidents"
    page.select_option("#field", "flow")
    (row,) = page.download()
    assert (row["start"], row["end"], row["duration_seconds"]) == (
        "2026-03-04 11:20:00",
        "2026-03-04 12:20:00",
        "3600",
    )
    assert (row["cause"], row["fields"], float(row["severity"]) > 70) == ("outlier", "flow", True)
    page.click("#clear")
    page.click("#worst")
    page.click("#in-view")
    assert page.text("#count") == "1 of 41 incidents"


def test_pointing_near_an_alert_gives_its_own_time_and_exact_values(page_of):
    X = readings(20_000).assign(time=1_772_323_200.25 + np.arange(20_000))
    X.loc[12_345, "flow"] = 21.000000123456  # in the thick of its neighbours
    page = page_of(X, {12_345: (5.0, "flow")})
    dot = page.locator("#plot .subplot.xy2 .point").last.bounding_box()
    page.mouse.move(dot["x"] + 9, dot["y"] - 2)
    tip = page.text("#tip")
    assert tip.startswith(
        "2026-03-01 03:25:45.25 UTC · row 12,345 Alert: score 5, threshold 2. flow 21.000000123456"
    )
    assert repr(float(X.heat[12_345])) in tip
    page.mouse.click(dot["x"] + 9, dot["y"] - 2)
    assert "21.000000123456" in page.text("#row")


def test_lines_break_at_missing_values_and_pauses(page_of):
    X = readings(3000)
    X.loc[1000:1019, "flow"] = np.nan
    X.loc[2000:, "time"] += pd.Timedelta(days=2)
    page = page_of(X, {})
    assert page.text("h1") == "No incidents in 3,000 rows"
    assert page.evaluate("document.getElementById('plot').layout.xaxis.type") == "date"

    def ends(name):
        x = page.traces(name, "readings")[0]["x"]
        return [x[at - 1][:15] for at in range(len(x)) if x[at] is None]

    assert ends("heat") == ["2026-03-02 09:1", "2026-03-05 01:5"]
    assert ends("flow") == ["2026-03-01 16:3", *ends("heat")]


def test_whatever_is_blamed_is_charted(page_of):
    X = readings(500, [f"x{number}" for number in range(20)]).assign(site="north")
    X.loc[200, "site"] = "moon"
    page = page_of(X, {100: (5.0, "x16"), 200: (4.0, "site"), 300: (3.0, "seconds_since_last")})
    for rank, (name, value) in enumerate([("x16", X.x16[100]), ("site", 1), ("seconds_since_last", 60)]):
        page.locator("#list .entry").nth(rank).click()
        assert page.charted()[0] == name
        assert page.traces(name, "alerts")[0]["y"] == [value]
    page.click("#field-choice summary")
    page.locator("#field-choice").get_by_label("x19").check()
    assert page.charted()[-2:] == ["x19", "Score"]


def test_keys_are_ranked_and_each_has_its_own_history(page_of):
    X = readings(3000, ["amount"]).assign(
        card=[f"c{row % 30}" for row in range(3000)], id=[f"t-{row}" for row in range(3000)]
    )
    page = page_of(X, {7: (3.0, "amount"), 1507: (3.0, "amount"), 1009: (50.0, "amount")}, key="card")
    assert "t-1009" not in page.text("main")
    page.click("#worst")
    assert "card c19" in page.text("#detail") and "id t-1009" in page.text("#detail")
    page.tab("Keys")
    assert [entry.split()[2] for entry in page.entries()[:2]] == ["c19", "c7"]
    page.select_option("#sort", "Most incidents")
    assert "card c7 2 incidents · 2 alerts · 100 rows" in page.entries()[0]
    page.fill("#key", "c7")
    page.press("#key", "Enter")
    assert page.traces("amount", "points")[0]["y"] == X.amount[X.card == "c7"].tolist()
    page.tab("Incidents")
    assert page.text("#count") == "2 of 3 incidents, card c7"


def test_labelled_faults_are_drawn_and_the_missed_ones_named(page_of):
    X = readings(1000, ["a", "b", "c", "d", "e", "f", "g", "h"]).assign(fault=False)
    X.loc[100:119, "fault"] = X.loc[600:659, "fault"] = True
    X.loc[600:659, "h"] += 3
    page = page_of(X, {110: (3.0, "a")}, label="fault")
    assert page.text("h1") == "1 incident in 1,000 rows; 1 labelled fault missed"
    assert page.text("#missed") == "Missed: 2026-03-01 10:00:00 to 10:59:00"
    assert page.traces(0, "fault")[0]["x"][1:3] == ["2026-03-01 01:40:00", "2026-03-01 01:59:00"]
    assert page.traces(0, "missed")[0]["x"][1:3] == ["2026-03-01 10:00:00", "2026-03-01 10:59:00"]
    page.click("#missed button")
    assert page.charted()[0] == "h"


def test_a_keyboard_reaches_incidents_and_rows(page_of, plant):
    page = page_of(*plant)

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to(".entry")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert "2026-03-03 18:40:00" in page.text("#detail")
    tab_to("#stage")
    page.keyboard.press("ArrowRight")
    assert "row 4,001" in page.text("#tip")
    for key in ("a", "+", "Enter"):
        page.keyboard.press(key)
    assert "row 5,000" in page.text("#row")
    assert page.span()[0] < "2026-03-04 11:20" < page.span()[1]


def test_a_phone_shows_long_names_without_overflow(page_of):
    long = "plant.north.hall_7.compressor_12." * 6
    X = readings(600, [long + "a", long + "b"]).assign(unit=[long + "1", long + "2"] * 300, state=long)
    phone = {"viewport": {"width": 340, "height": 700}, "has_touch": True, "color_scheme": "dark"}
    page = page_of(X, {300: (5.0, long + "a")}, phone, key="unit", title=long)
    page.tap("#list .entry")
    assert 0 <= page.locator("#detail").bounding_box()["y"] < 100
    page.tap("#field-choice summary")
    page.tap("#stage", position={"x": 200, "y": 90})
    assert page.locator("#tip").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    beyond = "all => all.filter(it => it.getBoundingClientRect().right > 340).map(it => it.outerHTML)"
    assert page.locator("body :not(svg *, script)").evaluate_all(beyond) == []


def test_users_text_stays_text(page_of):
    markup = "=1+'\"</script><img src=x onerror=alert(1)><a href='x'>{{7*7}}"
    categories = ["<b>a</b>", "&lt;%{y}", "$x$"]
    X = readings(600, [markup]).assign(key=markup, kind=categories * 200)
    page = page_of(X, {300: (5.0, markup)}, key="key", title=markup)
    page.click("#worst")
    page.locator("#stage").press("ArrowRight")
    for selector in ("#title", "#worst", "#list", "#detail", "#captions", "#tip"):
        assert markup in page.text(selector)
    assert page.locator("#plot .y3tick").all_text_contents() == categories
    assert (page.locator("img, a").count(), page.locator("script").count()) == (0, 3)
    (row,) = page.download()
    assert row["key"] == row["fields"] == "'" + markup
    assert row["summary"].startswith("'" + markup)


def test_the_page_says_where_it_is_thinned(page_of, monkeypatch):
    monkeypatch.setattr("streamlof.reports.contents.DATA_BYTES", 300_000)
    X = readings(50_000)
    page = page_of(X, {30_000: (5.0, "flow")})
    assert "of the 50,000 rows" in page.text("#thinned")
    assert max(filter(None, page.traces("heat", "readings")[0]["y"])) == X.heat.max()
    assert page.traces("heat", "readings")[0]["y"].count(None) == 1  # thinning is no pause
    assert page.traces(0, "thinned")
    page.click("#worst")
    assert page.locator("#thinned").is_hidden() and not page.traces(0, "thinned")


def test_it_shows_in_a_notebook(show, plant, tmp_path):  # noqa: F811
    X, alerts = plant
    cell = report(X, Verdicts(X, alerts))._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{cell}", "utf-8")
    frame = show(tmp_path / "notebook.html", ready=False).frame_locator("iframe")
    frame.locator("body:not([aria-busy]) #worst").click()
    assert frame.locator("#captions bdi").first.inner_text() == "flow"


@pytest.mark.parametrize("count", [0, 1])
def test_next_to_no_rows_make_a_page(page_of, count):
    page = page_of(readings(count).drop(columns="time"), {})
    assert page.locator("#plot svg").count() == 3 * count
