"""Memory and start-up time, each measured in a process of its own.

python benchmarks/footprint.py
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

FIRST_SCORE = "import streamlof; streamlof.StreamLOF().score_one({'x': 1.0})"
PEER_START = "from river import anomaly; anomaly.HalfSpaceTrees().score_one({'x': 1.0})"


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def long_stream(name):
    import numpy as np

    import streamlof

    model, rng = getattr(streamlof, name)(), np.random.default_rng()
    for thousands in range(1, 1001):
        for row in rng.standard_normal((1000, 10)).tolist():
            model.detect_one(dict(zip("abcdefghij", row, strict=True)))
        if thousands in (100, 1000):
            print(f"{name}, after {thousands * 1000:,} events: peak {peak_megabytes():.1f} MB")


def many_keys(name, keys, rows):
    import numpy as np
    import polars as pl

    import streamlof

    keys, rows, rng = int(keys), int(rows), np.random.default_rng()
    model, start = streamlof.PerKey(getattr(streamlof, name)(), "key"), time.perf_counter()
    for _ in range(keys * rows // 100_000):
        key = pl.Series(rng.permutation(100_000) % keys).cast(str)
        model.detect_many(pl.DataFrame(rng.standard_normal((100_000, 10))).with_columns(key=key))
    cost = (time.perf_counter() - start) / keys / rows * 1e6
    print(f"{name}, {keys:,} keys of {rows} rows: peak {peak_megabytes():,.0f} MB, {cost:.1f} µs a row")


def timed_run(code, cache):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as cache:
        first, later, peer = (timed_run(code, cache) for code in (FIRST_SCORE, FIRST_SCORE, PEER_START))
    print(
        f"To the first score: {first:.1f} s when compiling, then {later:.2f} s; HalfSpaceTrees {peer:.2f} s"
    )
    subprocess.run([sys.executable, "-c", "import streamlof; streamlof.warm_up()"], check=True)
    for name in "LocalOutlierFactor", "StreamLOF":
        for job in ("long_stream",), ("many_keys", "100000", "20"), ("many_keys", "10000", "300"):
            sys.stdout.flush()
            subprocess.run([sys.executable, __file__, job[0], name, *job[1:]], check=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        {"long_stream": long_stream, "many_keys": many_keys}[sys.argv[1]](*sys.argv[2:])
    else:
        main()
