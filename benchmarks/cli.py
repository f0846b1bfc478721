"""What the command line adds to the library: time, memory and start-up. Run: python benchmarks/cli.py"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("streamlof"))
DETECTORS = {"auto": "StreamLOF", "lof": "LocalOutlierFactor"}
FEATURES = 10


def numbers(rows):
    import numpy as np

    return np.random.default_rng(0).normal(size=(rows, FEATURES))


def write_csv(path, rows):
    import pyarrow as pa
    import pyarrow.csv

    pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(numbers(rows).T)}), path)


def time_library(detector, rows):
    import streamlof

    data, make = numbers(rows), getattr(streamlof, DETECTORS[detector])
    make().detect_many(data[:3000])
    start = time.perf_counter()
    make().detect_many(data)
    return time.perf_counter() - start


def apart(function, *arguments):
    """Call `function` in another process: a child's peak memory starts from its parent's."""
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def run(*arguments):
    """Seconds and peak megabytes of one whole command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors)
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best time is kept")
    options = parser.parse_args()
    rows, repeats = options.rows, range(options.repeats)

    print(f"streamlof --help: {min(run('--help')[0] for _ in range(5)):.2f} s (target: under 0.5)")
    with tempfile.TemporaryDirectory() as name:
        small, large, out, report = (
            Path(name, file) for file in ("small.csv", "large.csv", "out.csv", "r.html")
        )
        apart(write_csv, small, rows // 10)
        apart(write_csv, large, rows)
        run("score", small, "-o", out)  # compiles, if that is still to do
        print(f"{rows:,} rows of {FEATURES} features, {large.stat().st_size / 1e6:.0f} MB, CSV to CSV:")
        for detector in DETECTORS:
            flags = "--detector", detector, "-o", out
            pairs = [(apart(time_library, detector, rows), run("score", large, *flags)) for _ in repeats]
            library, (seconds, memory) = map(min, zip(*pairs, strict=True))
            _, small_memory = run("score", small, *flags)
            print(
                f"  {detector:4} {seconds:5.1f} s against detect_many's {library:.1f} s: "
                f"{seconds / library:.2f} times (target: at most 1.5)\n"
                f"       {memory:5.0f} MB against {small_memory:.0f} MB for a tenth of the rows: "
                f"{memory / small_memory:.2f} times"
            )
        seconds, memory = run("score", large, "-o", out, "--report", report)
        page = report.stat().st_size / 1e6
        print(f"  auto with --report: {seconds:.1f} s, {memory:.0f} MB, a page of {page:.2f} MB")


if __name__ == "__main__":
    main()
