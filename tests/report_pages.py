"""Reading a report in tests: its data without a browser, and the page itself in Chromium."""

import base64
import csv
import json
import re
import shutil
import struct
import zlib

import numpy as np
import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def unpack(page):
    """The facts of a page, with its columns under "rows" and the user's fields there by name."""
    packed = re.search(r'<script id="data"[^>]*>([^<]*)', page)[1]
    raw = zlib.decompress(base64.b64decode(packed))
    (length,) = struct.unpack_from("<I", raw)
    facts = json.loads(raw[4 : 4 + length])
    planes = np.frombuffer(raw[4 + length :], np.uint8).reshape(len(facts["columns"]), 8, facts["kept"])
    names = {f"field{number}": field["name"] for number, field in enumerate(facts["fields"])}
    rows = {}
    for (name, texts), plane in zip(facts["columns"], planes, strict=True):
        values = plane.T.copy().view("<f8").ravel()
        if texts is not None:
            values = np.array([None if code != code else texts[int(code)] for code in values], object)
        rows[names.get(name, name)] = values
    return facts | {"rows": rows}


class Page:
    """A Playwright page, with the things that a reader of a report does."""

    def __init__(self, page):
        self._page = page

    def __getattr__(self, name):
        return getattr(self._page, name)

    def text(self, selector):
        return " ".join(self.locator(selector).first.inner_text().split())

    def entries(self):
        return [" ".join(text.split()) for text in self.locator("#list .entry").all_inner_texts()]

    def tab(self, name):
        self.get_by_role("tab", name=name).click()

    def charted(self):
        return self.locator("#captions bdi").all_inner_texts()

    def traces(self, chart, name):
        """The traces of this name in a chart, as Plotly holds them. Chart 0 is the lanes."""
        axis = f"y{self.charted().index(chart) + 2}" if chart else "y"
        held = self.evaluate("document.getElementById('plot').data")
        return [trace for trace in held if trace["yaxis"] == axis and trace.get("name") == name]

    def span(self):
        return self.evaluate("document.getElementById('plot').layout.xaxis.range")

    def download(self):
        with self.expect_download() as download:
            self.click("#download")
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def browser(unavailable):
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or unavailable("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser):
    """Opens a file offline, far from UTC. Any error, dialog or request for anything else fails the test."""
    pages, trouble = [], []

    def open_page(path, ready=True, **options):
        options = {"viewport": {"width": 1400, "height": 1000}, "timezone_id": "Asia/Tokyo"} | options
        pages.append(page := browser.new_page(offline=True, **options))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda it: trouble.append(str(it)))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        if ready:
            page.wait_for_selector("body:not([aria-busy])")
        return Page(page)

    yield open_page
    for page in pages:
        page.close()
    assert not trouble
