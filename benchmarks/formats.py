"""Reading each format, against pandas on the same file. Run: python benchmarks/formats.py [--rows N]

Times are seconds of processor time in a new process, without start-up. Memory is the growth of its peak.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

FEATURES = 4
PIVOT = {"pivot": "tag=value"}


def table(rows):
    import numpy as np
    import pandas as pd

    values = np.random.default_rng(0).normal(1000, 80, (rows, FEATURES)).round(1)
    frame = pd.DataFrame(values, columns=[f"x{number}" for number in range(FEATURES)])
    times = np.datetime64("2026-01-01T00:00:00") + np.arange(rows) * 10
    return frame.assign(time=times.astype(str))[["time", *frame.columns]]


def csv_text(frame, header=True):
    import pyarrow as pa
    import pyarrow.csv

    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), sink, options)
    return sink.getvalue().to_pybytes()


def write_workbook(frame, path):
    """openpyxl writes the header and the styles; it would take minutes over the rows."""
    import datetime

    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(list(frame.columns))
    book.active.append([datetime.datetime(2025, 12, 31), *[1000.0] * FEATURES])
    book.save(empty := path.with_suffix(".start.xlsx"))
    cells = "".join(f'<c r="{chr(66 + n)}{{0}}"><v>{{{n + 2}}}</v></c>' for n in range(FEATURES))
    row = f'<row r="{{0}}"><c r="A{{0}}" s="1"><v>{{1}}</v></c>{cells}</row>'.format
    numbers = enumerate(frame.iloc[1:, 1:].to_numpy().tolist())
    rows = "".join(row(n + 3, 46023 + n / 8640, *values) for n, values in numbers).encode()
    with (
        zipfile.ZipFile(empty) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))


def write_files(folder, rows):
    import numpy as np

    frame = table(rows)
    (folder / "plain.csv").write_bytes(csv_text(frame))
    header = csv_text(frame[:0]) + b"TS,W,W,W,W\n,Avg,Avg,Avg,Avg\n"
    blocks = (csv_text(frame[start : start + 8640], header=False) for start in range(0, rows, 8640))
    (folder / "blocks.csv").write_bytes(b"".join(header + block for block in blocks))
    watts = np.where(
        frame.x0 < 1000, frame.x0.astype(str) + " W", (frame.x0 / 1000).round(4).astype(str) + " kW"
    )
    (folder / "units.csv").write_bytes(csv_text(frame.assign(x0=watts)))
    for number, start in enumerate(range(0, rows, rows // 100)):
        (folder / f"day{number:03}.csv").write_bytes(csv_text(frame[start : start + rows // 100]))
    frame.to_json(folder / "array.json", orient="records")
    long = frame[: rows // FEATURES].melt("time", var_name="tag")
    (folder / "by_tag.csv").write_bytes(csv_text(long))
    (folder / "by_time.csv").write_bytes(csv_text(long.sort_values("time", kind="stable")))
    write_workbook(frame, folder / "book.xlsx")


def with_streamlof(paths, options):
    from streamlof import read

    return lambda: sum(map(len, read(paths, **options)))


def with_pandas(paths, options):
    import pandas as pd

    def load(path):
        if path.suffix == ".xlsx":
            return pd.read_excel(path, engine="calamine")
        return pd.read_json(path) if path.suffix == ".json" else pd.read_csv(path, parse_dates=["time"])

    def read():
        frame = pd.concat(map(load, paths))
        return len(frame.pivot(index="time", columns="tag", values="value").ffill() if options else frame)

    return read


def measure(reader, paths, options):
    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    import pandas  # noqa: F401  (Arrow imports it on first use, if it is there)

    warnings.simplefilter("ignore")
    read = reader(paths, options)
    start, before = time.process_time(), peak()
    read()
    return time.process_time() - start, peak() - before


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


CASES = [  # what it is, its files, the options, and whether pandas can read it as it is
    ("CSV", "plain.csv", {}, True),
    ("... with three header lines, again every 8,640 rows", "blocks.csv", {}, False),
    ("... with a column in W and kW", "units.csv", {}, False),
    ("... in 100 files", "day*.csv", {}, True),
    ("JSON array", "array.json", {}, True),
    ("Long CSV in order of time, pivoted", "by_time.csv", PIVOT, True),
    ("Long CSV in order of tag, pivoted", "by_tag.csv", PIVOT, True),
    ("Excel", "book.xlsx", {}, True),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print(f"| {rows:,} rows, a time and {FEATURES} numbers | `streamlof.read` | Memory | pandas | Memory |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        apart(write_files, Path(name), rows)
        for title, pattern, options, has_peer in CASES:
            paths = sorted(Path(name).glob(pattern))
            figures = [
                apart(measure, reader, paths, options)
                for reader in (with_streamlof, with_pandas)[: 1 + has_peer]
            ]
            cells = [f"{seconds:.1f} s | {memory:.0f} MB" for seconds, memory in figures] + [" | "] * (
                not has_peer
            )
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
