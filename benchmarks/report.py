"""The report of a million rows: its size, its cost to the command, and how soon Chromium shows it.

Run: python benchmarks/report.py
"""

import argparse
import re
import shutil
import tempfile
import time
from pathlib import Path

from cli import apart, run

FEATURES = 10
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def write_readings(path, rows):
    """Noise at full precision, which does not compress, with a fault in every 20,000 rows."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    values = np.random.default_rng(0).normal(size=(FEATURES, rows))
    for number, start in enumerate(range(15_000, rows, 20_000)):
        values[number % FEATURES, start : start + 200] += 8
    times = np.datetime64("2026-01-01T00:00:00") + 10 * np.arange(rows)
    pyarrow.csv.write_csv(pa.table({"time": times} | {f"x{i}": it for i, it in enumerate(values)}), path)


def browse(path, repeats=3):
    """The least seconds until the charts are painted, and from a click until an incident's are."""
    from playwright.sync_api import sync_playwright

    def timed(action):
        start = time.perf_counter()
        action()
        page.wait_for_selector("body:not([aria-busy])")
        page.evaluate(PAINTED)
        return time.perf_counter() - start

    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for _ in range(repeats):
            page = browser.new_page(offline=True, viewport={"width": 1400, "height": 900})
            times.append((timed(lambda: page.goto(path.as_uri())), timed(lambda: page.click("#worst"))))  # noqa: B023
            page.close()
    return map(min, zip(*times, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    most = parser.parse_args().rows
    print("| Rows | Page | Rows in it | Usable in | Choosing an incident | Command's time | Peak memory |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        source, out, page = (Path(folder, name) for name in ("in.csv", "out.csv", "report.html"))
        for rows in (most // 5, most):
            apart(write_readings, source, rows)
            plain, plain_memory = run("score", source, "-o", out)
            seconds, memory = run("score", source, "-o", out, "--report", page)
            kept = re.search(rb"It holds ([\d,]+) of", page.read_bytes())
            opening, choosing = browse(page)
            print(
                f"| {rows:,} | {page.stat().st_size / 1e6:.1f} MB | {kept[1].decode() if kept else 'all'} "
                f"| {opening:.1f} s | {choosing:.2f} s | {seconds / plain:.2f}× that without it "
                f"| {memory:.0f} MB ({plain_memory:.0f} without) |"
            )


if __name__ == "__main__":
    main()
