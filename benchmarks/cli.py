"""What the command line adds to the library: time, memory and start-up. Run: python benchmarks/cli.py"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("streamlof"))
CASES = {  # the flags, and the same model in the library: its detector, and whether that is in a monitor
    "": ("StreamLOF", True),
    "--no-monitor": ("StreamLOF", False),
    "--no-monitor --detector lof": ("LocalOutlierFactor", False),
}
FEATURES = 10


def numbers(rows):
    import numpy as np

    return np.random.default_rng(0).normal(size=(rows, FEATURES))


def write_csv(path, rows):
    import pyarrow as pa
    import pyarrow.csv

    pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(numbers(rows).T)}), path)


def time_library(detector, monitor, rows):
    import streamlof

    def make():
        model = getattr(streamlof, detector)()
        return streamlof.Monitor(model) if monitor else model

    data = numbers(rows)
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
    parser.add_argument("--repeats", type=int, default=1, help="the best time is kept")
    options = parser.parse_args()
    rows, repeats = options.rows, range(options.repeats)

    print(f"streamlof --help: {min(run('--help')[0] for _ in range(5)):.2f} s (target: under 0.5)")
    with tempfile.TemporaryDirectory() as name:
        small, large, out = (Path(name, file) for file in ("small.csv", "large.csv", "out.csv"))
        apart(write_csv, small, rows // 10)
        apart(write_csv, large, rows)
        run("score", small, "-o", out)  # compiles, if that is still to do
        print(f"\n{rows:,} rows of {FEATURES} features, {large.stat().st_size / 1e6:.0f} MB, CSV to CSV:\n")
        print("| Options | Command | `detect_many` | Ratio (target: 1.5) | Memory | ... with a tenth |")
        print("|---|---|---|---|---|---|")
        for flags, (detector, monitor) in CASES.items():
            arguments = *flags.split(), "-o", out
            pairs = [
                (apart(time_library, detector, monitor, rows), run("score", large, *arguments))
                for _ in repeats
            ]
            library, (seconds, memory) = map(min, zip(*pairs, strict=True))
            _, small_memory = run("score", small, *arguments)
            times = f"{seconds:.1f} s | {library:.1f} s | {seconds / library:.2f}"
            print(f"| {flags or 'none'} | {times} | {memory:.0f} MB | {small_memory:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
