"""Memory and start-up time, each measured in a process of its own.

python benchmarks/footprint.py [start_up | memory]
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl

import streamlof

MODELS = "LocalOutlierFactor", "StreamLOF", "Monitor"
BATCH = 100_000


def peak():
    """Of this process, in MB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:,.0f}"


def long_stream(name):
    model, rng, peaks = getattr(streamlof, name)(), np.random.default_rng(0), []
    for thousands in range(1, 1001):
        for row in rng.random((1000, 10)).tolist():
            model.detect_one(dict(zip("abcdefghij", row, strict=True)))
        if thousands in (100, 1000):
            peaks.append(peak())
    return ", ".join(peaks)


def many_keys(name, keys, rows):
    rng = np.random.default_rng(0)
    if name == "Monitor":
        model = streamlof.Monitor(streamlof.PerKey(streamlof.StreamLOF(), "key"))
    else:
        model = streamlof.PerKey(getattr(streamlof, name)(), "key")
    for _ in range(keys * rows // BATCH):
        key = pl.Series(rng.permutation(BATCH) % keys).cast(str)
        model.detect_many(pl.DataFrame(rng.random((BATCH, 10))).with_columns(key=key))
    return peak()


def alone(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def memory():
    alone(streamlof.warm_up)  # the compiler's own memory is not what is measured
    print(f"\n| Peak of the process, MB | {' | '.join(MODELS)} |\n|---|{'---|' * len(MODELS)}")
    for title, work, *arguments in [
        ("One model, after 100,000 events and after 1,000,000", long_stream),
        ("100,000 keys of 20 rows", many_keys, 100_000, 20),
        ("10,000 keys of 300 rows", many_keys, 10_000, 300),
    ]:
        print(f"| {title} | {' | '.join(alone(work, name, *arguments) for name in MODELS)} |", flush=True)


def timed_run(code, cache):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return f"{time.perf_counter() - start:.1f}"


def start_up():
    print("\n| Seconds to a new process's first score | After an install | Later |\n|---|---|---|")
    for package, name in (
        ("streamlof", "StreamLOF"),
        ("streamlof", "Monitor"),
        ("river.anomaly", "HalfSpaceTrees"),
    ):
        code = f"from {package} import {name}; {name}().score_one({{'x': 1.0}})"
        with tempfile.TemporaryDirectory() as cache:
            print(f"| {name} | {timed_run(code, cache)} | {timed_run(code, cache)} |", flush=True)


if __name__ == "__main__":
    sections = {"start_up": start_up, "memory": memory}
    parser = argparse.ArgumentParser(description="Measure start-up and memory, or the one named.")
    parser.add_argument("section", nargs="?", choices=sections)
    chosen = parser.parse_args().section
    for name in [chosen] if chosen else sections:
        sections[name]()
