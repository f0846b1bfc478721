"""A fleet of pumps, each judged by its own rhythm. Run: python examples/sensor_fleet.py

Three of them develop a fault. Only the spike leaves a pump's usual range: the other two need the shingle.
"""

import numpy as np
import pyarrow as pa

from streamlof import PerKey, StreamLOF

PUMPS, READINGS, FAULT_AT = 20, 3000, 2800
FAULTS = {"pump-03": "freezes", "pump-08": "cycles twice as fast", "pump-15": "spikes"}


def pressure(rng: np.random.Generator, fault: str | None) -> np.ndarray:
    """A noisy cycle with the pump's own period, level and swing."""
    phase = 2 * np.pi * np.arange(READINGS) / rng.uniform(30, 60)
    if fault == "cycles twice as fast":
        phase[FAULT_AT:] += phase[FAULT_AT:] - phase[FAULT_AT]
    wave = np.sin(phase) + rng.normal(0, 0.05, READINGS)
    if fault == "freezes":
        wave[FAULT_AT:] = wave[FAULT_AT]
    if fault == "spikes":
        wave[FAULT_AT] += 8
    return rng.uniform(2, 9) + rng.uniform(0.1, 1) * wave


def main() -> None:
    rng = np.random.default_rng(0)
    names = [f"pump-{number:02}" for number in range(PUMPS)]
    by_time = np.column_stack([pressure(rng, FAULTS.get(name)) for name in names])
    readings = pa.table({"pump": names * READINGS, "pressure": by_time.ravel()})

    for shingle in 1, 16:
        found = PerKey(StreamLOF(shingle=shingle), key="pump").detect_many(readings)
        alerts = found.is_outlier.reshape(READINGS, PUMPS)
        print(f"shingle={shingle}: {alerts[:FAULT_AT].mean():.2%} of readings flagged before the faults")
        for name, flagged in zip(names, alerts[FAULT_AT:].T, strict=True):
            what = FAULTS.get(name, "is healthy")
            if flagged.any():
                print(f"  {name} {what}: {flagged.sum()} alerts, the first {flagged.argmax()} readings in")
            elif name in FAULTS:
                print(f"  {name} {what}: missed")


if __name__ == "__main__":
    main()
