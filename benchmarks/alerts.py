"""StreamLOF on generated streams, and how soon it accepts a change. Run: python benchmarks/alerts.py"""

import numpy as np
from scipy.signal import lfilter

WARM_UP, ROWS, SEEDS = 1_000, 8_000, range(4)


def generated(seed):
    """Streams by name, each with the rows that should be flagged."""
    rng, at = np.random.default_rng(seed), np.arange(ROWS)
    never, spikes = at < 0, (at > WARM_UP) & (at % 199 == 0)

    def noise(features):
        return rng.standard_normal((ROWS, features))

    yield "one feature", noise(1), never
    yield "thirty features", noise(30), never
    yield "three lognormal features", np.exp(noise(3)), never
    yield "ten lognormal features", np.exp(noise(10)), never
    yield "counts that are mostly 0", rng.poisson(0.2, (ROWS, 3)), never
    yield "ten correlated features", noise(1) + 0.1 * noise(10), never
    yield "forty clusters", noise(20)[rng.integers(40, size=ROWS)] + 0.1 * noise(20), never
    yield "rare flags", np.c_[noise(1), rng.random((ROWS, 12)) < np.geomspace(0.003, 0.1, 12)], never
    yield "slow noise", lfilter([1], [1, -0.99], noise(3), axis=0), never
    yield "spikes on a random walk", noise(3) + 0.1 * noise(3).cumsum(axis=0) + 6 * spikes[:, None], spikes
    yield "spikes in 1 of 30", noise(30) + 8 * np.outer(spikes, np.eye(30)[0]), spikes
    burst, frozen = (at >= 6000) & (at < 6200), at >= ROWS - 200
    yield "a burst", np.where(burst[:, None], 6 + 0.01 * noise(5), noise(5)), burst
    yield "a frozen wave", np.where(frozen, 0.2, np.sin(at / 8) + 1e9 * (at == 500))[:, None], frozen


def mistakes(detect, streams):
    """For each generated stream, the share of ordinary rows flagged and the share of outliers missed."""
    shares = {}
    for name, X, y in streams:
        flagged, y = detect(X).is_outlier[WARM_UP:], y[WARM_UP:]
        shares[f"{name}, false"] = flagged[~y].mean()
        if y.any():
            shares[f"{name}, missed"] = 1 - flagged[y].mean()
    return shares


def rows_until_accepted(model, before, seed):
    """After a shift of 8 deviations in five features: until no 100 rows hold more than 10 alerts."""
    X = np.random.default_rng(seed).standard_normal((before + 3_000, 5))
    X[before:] += 8
    flagged = np.convolve(model.detect_many(X).is_outlier[before:], np.ones(100), "valid")
    return np.flatnonzero(flagged > 10).max(initial=-1) + 1


def main():
    from streamlof import StreamLOF  # not sooner: ablation.py imports this file, then its own copy

    runs = [mistakes(lambda X: StreamLOF().detect_many(X), generated(seed)) for seed in SEEDS]
    print("| Stream | Ordinary rows flagged | Outliers missed |\n|---|---|---|")
    for name, _, _ in generated(0):
        shares = [[run.get(f"{name}, {kind}") for run in runs] for kind in ("false", "missed")]
        print(f"| {name} |", *("|" if None in part else f"{np.mean(part):.2%} |" for part in shares))
    print("\n| Memory | Rows before the shift | Rows until accepted |\n|---|---|---|")
    for memory, before in (10_000, 200), (10_000, 1_000), (10_000, 10_000), (3_000, 10_000), (1_000, 10_000):
        rows = [rows_until_accepted(StreamLOF(memory=memory), before, seed) for seed in SEEDS]
        print(f"| {memory:,} | {before:,} | {min(rows):,} to {max(rows):,} |")


if __name__ == "__main__":
    main()
