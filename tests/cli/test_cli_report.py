import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from streamlof.cli.tally import Alert
from streamlof.reports import charts
from streamlof.reports.incidents import QUIET_ROWS, Incidents
from streamlof.reports.timeline import BUCKETS, Timeline


@pytest.fixture(scope="module")
def browser(unavailable):
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or unavailable("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report offline. Any error, dialog or request for anything else fails the test."""
    page, trouble = browser.new_page(offline=True), []
    address = (tmp_path / "out.html").as_uri()
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda it: trouble.append(str(it)))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    yield lambda: page.goto(address) and page
    page.close()
    assert not trouble


@pytest.mark.browser
def test_the_page_shows_the_alert(score, readings, as_csv, show):
    score(as_csv(readings) + "short\n", "--report", "out.html")
    page = show()
    for section in ("#incidents", "#alerts"):
        top = page.locator(f"{section} tbody tr").first.inner_text()
        assert readings[250]["time"] in top
        assert "température 45.5 expected" in " ".join(top.split())
    assert "line 302: 1 field" in page.inner_text("#bad-rows")
    assert page.locator("#scores path.threshold").bounding_box()["width"] > 500

    chart = page.locator("#features figure").first
    box = chart.locator(".plot").bounding_box()
    peak = box["x"] + box["width"] * 250.5 / 301
    page.mouse.move(peak, box["y"] + 10)
    assert (
        " ".join(chart.locator("figcaption").inner_text().split())
        == f"température 45.5 at {readings[250]['time']}"
    )
    page.click("#alerts tbody tr")
    chosen = chart.locator(".chosen").bounding_box()
    assert chosen["x"] < peak < chosen["x"] + chosen["width"] < chosen["x"] + 20


@pytest.mark.browser
def test_users_text_stays_text(score, readings, as_csv, show):
    markup = "'\"></script><img src=x onerror=alert(1)>{{7*7}}"
    rows = [{"time": row["time"], markup: row["température"], "site": markup} for row in readings]
    rows[0]["time"] = markup
    score(
        as_csv(rows) + "2026-04-01,<img>,x\n", "--key", "site", "--report", "out.html", name="<img src=x>.csv"
    )
    page = show()
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert page.inner_text("h1") == "<img src=x>.csv"
    assert page.inner_text("#features figcaption bdi") == markup
    assert page.locator("#alerts tbody tr").first.inner_text().count(markup) == 2


@pytest.mark.browser
@pytest.mark.parametrize(
    "text", ["a,b\n", "a,b\n1,2\n", "a,b\n" + "5,x\n" * 100], ids=["none", "one", "constant"]
)
def test_a_report_with_nothing_to_show(score, show, text):
    assert score(text, "--report", "out.html").status == 0
    assert "No row was flagged" in show().inner_text("#incidents")


def test_a_million_rows_keep_every_peak():
    random = np.random.default_rng(0)
    values = random.random(1_000_000) + 1
    peaks = random.choice(len(values), 40, replace=False)
    values[peaks] = np.arange(10, 50)
    timeline = Timeline()
    for part in np.array_split(values, 137):
        alerts = part > 5
        scored = SimpleNamespace(
            batch=part, score=part, threshold=part * 0 + 5, ready=part > 0, is_outlier=alerts
        )
        timeline.add(scored, {"x": (-part, alerts)}, lambda rows: ["t"] * len(rows))
    size = timeline.bucket_rows
    highest = np.maximum.reduceat(values, np.arange(0, len(values), size))
    assert BUCKETS / 2 < len(timeline.captions) == len(highest) <= BUCKETS
    scores, feature = charts.score_chart(timeline), charts.feature_chart(timeline, "x", logarithmic=False)
    assert scores.high == pytest.approx(highest, rel=1e-5)
    assert feature.low == pytest.approx(-highest, rel=1e-5)
    assert scores.paths["alerts"].count("M") == len(set(peaks // size))
    assert len(str(scores)) < 100_000


def test_incidents_follow_each_key_across_batches():
    keys = ["a", "b"] * 100
    flagged = {0: 2.0, 1: 9.0, 2 * QUIET_ROWS: 3.0, 4 * QUIET_ROWS + 2: 4.0}
    incidents = Incidents()
    for start in range(0, 200, 7):
        rows = [row for row in flagged if start <= row < start + 7]
        alerts = [Alert(flagged[row], 1, row, row, None, keys[row], ()) for row in rows]
        incidents.add(alerts, keys[start : start + 7], start)
    found = [(it.peak.key, it.first.row, it.last.row, it.alerts) for it in incidents.finish()]
    assert found == [("b", 1, 1, 1), ("a", 82, 82, 1), ("a", 0, 40, 2)]
