"""Monitor's pages beside published results, and its cost.

    python benchmarks/pages.py [SECTION ...] [--data FOLDER]

`quiet` and `cost` make their own streams. `labelled` reads .npz files from FOLDER's nab/, skab/, nasa/ and
streams/: the rows in `X`, times in `t`, and either 1 for a faulty row in `y` or NAB's `windows`.
A page is a notice that opens or escalates an incident. The tables are Markdown.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import polars as pl
from river import anomaly
from scipy.signal import lfilter

from streamlof import Monitor, PerKey, StreamLOF

SENSITIVITIES = 0.1, 0.3, 0.5, 0.7, 0.9
CLEAN_ROWS, WARM_UP = 50_000, 1_000
CLEAN = {
    "Gaussian, 1 field": lambda rng, n: rng.normal(size=(n, 1)),
    "Gaussian, 10 fields": lambda rng, n: rng.normal(size=(n, 10)),
    "Counts, mostly 0, 3 fields": lambda rng, n: rng.poisson(0.2, (n, 3)).astype(float),
    "Log-normal, 3 fields": lambda rng, n: rng.lognormal(size=(n, 3)),
    "Slowly wandering, 3 fields": lambda rng, n: lfilter([1], [1, -0.99], rng.normal(size=(n, 3)), axis=0),
}


def table(header, lines):
    print()
    for cells in [header, ["---"] * len(header), *lines]:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def watched(data, sensitivity=0.5):
    """The rows that page, and those inside an incident. Nobody labelled the recordings' own gaps."""
    found = Monitor(sensitivity=sensitivity).detect_many(data["X"], data.get("t"))
    rows = {
        row for event, row, _, incident in found.notices if event != "closed" and incident.cause != "silent"
    }
    return np.array(sorted(rows), int), found.in_incident


def quiet(_):
    def rate(make, sensitivity):
        count = WARM_UP + CLEAN_ROWS
        data = {"X": make(np.random.default_rng(1), count), "t": 60.0 * np.arange(count)}
        return f"{(watched(data, sensitivity)[0] >= WARM_UP).sum() * 10_000 / CLEAN_ROWS:.1f}"

    lines = [[name, *(rate(make, level) for level in SENSITIVITIES)] for name, make in CLEAN.items()]
    table(["False pages in 10,000 rows, at sensitivity", *SENSITIVITIES], lines)


def nab(series, sensitivity):
    """NAB's standard profile: a catch earns up to 1, a miss costs 1 and a false page up to 0.11."""

    def sigmoid(lateness):
        return 2 / (1 + np.exp(5 * lateness)) - 1 if lateness <= 3 else -1

    earned, windows, caught, false = 0.0, 0, 0, 0
    for data in series:
        spans, seen = data["windows"].tolist(), set()
        rows = watched(data, sensitivity)[0]
        for row in rows[rows >= min(750, int(0.15 * len(data["X"])))]:
            first, last = max((span for span in spans if span[0] <= row), default=(None, None))
            if first is None or row > last:
                false += 1
                earned += 0.11 * sigmoid(np.inf if first is None else (row - last) / (last - first))
            elif first not in seen:
                seen.add(first)
                earned += sigmoid(-(last + 1 - row) / (last + 1 - first)) / sigmoid(-1)
        windows, caught = windows + len(spans), caught + len(seen)
    return f"{50 * (earned + caught) / windows:.1f}", f"{caught} of {windows}", false


def skab(series):
    """Row by row, after the 400 rows of each recording that SKAB trains on."""
    pairs = [(data["y"][400:] == 1, watched(data)[1][400:]) for data in series]
    faulty, inside = map(np.concatenate, zip(*pairs, strict=True))
    f1 = 2 * (faulty & inside).sum() / (faulty.sum() + inside.sum())
    caught = sum((labels & said).any() for labels, said in pairs)
    return f"{f1:.2f}", f"{inside[~faulty].mean():.0%}", f"{caught} of {len(pairs)}"


def events(series):
    """After 750 rows. Labels within 50 rows are one event, which a page within 20 rows of it catches."""
    results = []
    for data in series:
        rows, labelled = watched(data)[0], np.flatnonzero(data["y"])
        rows, labelled = rows[rows >= 750], labelled[labelled >= 750]
        is_first = np.diff(labelled, prepend=-np.inf) > 50
        near = (rows >= labelled[is_first, None] - 20) & (rows <= labelled[np.roll(is_first, -1), None] + 20)
        results.append((near.any(axis=1).sum(), len(near), (~near.any(axis=0)).sum()))
    caught, count, false = np.transpose(results)
    return (
        f"{np.mean(2 * caught / (caught + count + false)):.2f}",
        f"{caught.sum()} of {count.sum()}",
        false.sum(),
    )


def labelled(folder):
    def read(*patterns):
        return [dict(np.load(path)) for pattern in patterns for path in sorted(folder.glob(pattern))]

    series = read("nab/*.npz")
    ours = [[f"Monitor, sensitivity {level}", *nab(series, level)] for level in (0.5, 0.7, 0.8, 0.9)]
    published = [["ARTime", 74.9], ["CAD OSE", 70], ["Random Cut Forest", 52]]
    table(["NAB", "Score", "Windows caught", "False pages"], ours + [[*line, "", ""] for line in published])
    lines = [["Monitor", *skab(read("skab/*.npz"))], ["Conv-AE", 0.78, "14%", ""], ["MSET", 0.78, "40%", ""]]
    table(["SKAB", "F1", "False alarm rate", "Faults caught"], lines)
    servers = read("streams/time_smd_*.npz", "streams/time_http.npz", "streams/time_smtp.npz")
    lines = [
        ["Servers (SMD, HTTP, SMTP)", *events(servers)],
        ["Spacecraft (MSL, SMAP)", *events(read("nasa/*.npz"))],
    ]
    table(["Monitor on", "Event F1", "Events caught", "False pages"], lines)


def time_ratio(ours, peer, parts):
    """The median over parts of one stream, taken in turns, after a first part that warms both up."""

    def seconds(work, part):
        start = time.process_time()
        work(part)
        return time.process_time() - start

    return statistics.median([seconds(ours, part) / seconds(peer, part) for part in parts][1:])


def fleet(keys, rows, fields, first=0):
    frame = pl.DataFrame(np.random.default_rng(first).random((keys * rows, fields)))
    return frame.with_columns(key=np.arange(len(frame)) % keys), 60 * (first + np.arange(len(frame)) / keys)


def held_bytes(model):
    """What 1,000 keys of 300 rows keep. The neighbour graphs, which are the same for both, are left out."""
    for first in range(0, 300, 100):
        model.learn_many(*fleet(1_000, 100, 3, first))
    return len(model.save())


def cost(_):
    X = np.random.default_rng(0).random((60_000, 10))
    dicts = [(dict(zip("abcdefghij", row, strict=True)), 60.0 * i) for i, row in enumerate(X.tolist())]
    trees, monitor = anomaly.HalfSpaceTrees(seed=0), Monitor()
    one = time_ratio(
        lambda part: [(trees.score_one(x), trees.learn_one(x)) for x, _ in part],
        lambda part: [monitor.detect_one(x, t).score for x, t in part],
        [dicts[:15_000], *(dicts[start : start + 5_000] for start in range(15_000, 45_000, 5_000))],
    )
    lines = [["`detect_one`, speed over HalfSpaceTrees' `score_one` and `learn_one`", f"{one:.2f}"]]
    for keys, fields in (1, 10), (1, 1), (100, 3):
        models = [PerKey(StreamLOF(), key="key") if keys > 1 else StreamLOF() for _ in range(2)]
        parts = [fleet(keys, 20_000 // keys, fields, first * 20_000 // keys) for first in range(5)]
        parts = [(frame if keys > 1 else frame.drop("key"), t) for frame, t in parts]
        ours, peer = (
            lambda part, model=model: model.detect_many(*part) for model in (Monitor(models[0]), models[1])
        )
        name = f"A batch of {fields} field{'s' * (fields > 1)}{f' over {keys} keys' * (keys > 1)}"
        lines.append([f"{name}, time over the detector's", f"{time_ratio(ours, peer, parts):.2f}"])
    keyed = PerKey(StreamLOF(), key="key")
    ratio = held_bytes(Monitor(keyed)) / held_bytes(keyed)
    lines.append(["Keys of 300 rows of 3 fields, state over the detector's", f"{ratio:.2f}"])
    table(["Monitor", "Ratio"], lines)


if __name__ == "__main__":
    sections = {"cost": cost, "quiet": quiet, "labelled": labelled}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    names = options.names or ["cost", "quiet", *["labelled"] * bool(options.data)]
    if not set(names) <= set(sections) or ("labelled" in names and not options.data):
        parser.error("the sections are cost, quiet and, with --data, labelled")
    for name in names:
        sections[name](options.data)
