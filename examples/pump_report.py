"""Two weeks of made-up pump readings with four faults, as a report.

python examples/pump_report.py pump.html
"""

import sys

import numpy as np
import pyarrow as pa

import streamlof

HOUR = 12  # readings
DAY = 24 * HOUR


def pump_readings(days: int = 14) -> pa.Table:
    random = np.random.default_rng(0)
    step = np.arange(days * DAY)
    demand = np.sin(2 * np.pi * (step / DAY - 0.3))
    flow = 32 + 1.2 * demand + random.normal(0, 0.25, len(step))
    pressure = 4.1 - 0.12 * demand + random.normal(0, 0.03, len(step))
    temperature = 58 + 1.5 * demand + random.normal(0, 0.4, len(step))
    vibration = random.normal(1.8, 0.08, len(step))

    def hours(day: float, length: float) -> slice:
        return slice(round(day * DAY), round(day * DAY + length * HOUR))

    closing = np.minimum(1, np.arange(1, 9 * HOUR + 1) / 4)  # a filter clogs
    flow[hours(10.3, 9)] -= 8 * closing
    pressure[hours(10.3, 9)] += 0.7 * closing
    vibration[hours(5.6, 0.5)] += 1.2  # something rattles
    temperature[hours(7.8, 5)] = temperature[hours(7.8, 5)][0]  # a sensor freezes
    columns = {"flow": flow, "pressure": pressure, "temperature": temperature, "vibration": vibration}
    times = np.datetime64("2026-03-02T00:00:00") + 300 * step
    table = pa.table({"time": times} | {name: values.round(3) for name, values in columns.items()})
    return table.take(np.delete(step, hours(12.4, 3)))  # the logger is off


if __name__ == "__main__":
    readings = pump_readings()
    monitor = streamlof.Monitor(streamlof.StreamLOF(fields=streamlof.Fields(time="time")))
    found = monitor.detect_many(readings)
    path = sys.argv[1] if len(sys.argv) > 1 else "pump.html"
    print(streamlof.report(readings, found, path, title="Pump 7", model=monitor).headline)
