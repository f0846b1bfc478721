"""A fleet of pumps under one monitor. Run: python examples/sensor_fleet.py

Each pump runs a day shift and reports every five minutes. After two weeks, six of them develop a fault.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from streamlof import Fields, Monitor, PerKey, StreamLOF

PUMPS, DAYS, LEARNING_DAYS = 12, 21, 14
A_DAY = 288  # readings
START = datetime(2025, 3, 3, tzinfo=UTC)


def span(day: int, hour: float, hours: float) -> slice:
    first = round((day + hour / 24) * A_DAY)
    return slice(first, first + round(hours * A_DAY / 24))


def readings(rng: np.random.Generator, name: str) -> pa.Table:
    count = DAYS * A_DAY
    hour = np.arange(count) % A_DAY * 24 / A_DAY
    running, sent = (hour >= 6) & (hour < 18), np.ones(count, bool)
    vibration, voltage = rng.normal(rng.uniform(1, 3), 0.05, count), rng.normal(230, 1, count)
    match name:
        case "pump-01":  # it fails to start
            running[span(15, 0, 24)] = False
        case "pump-03":  # a sensor freezes
            voltage[span(16, 9, 5)] = 230.4
        case "pump-05":  # a surge
            voltage[span(17, 14, 0.1)] += 40
        case "pump-07":  # its modem drops out
            sent[span(18, 2, 3)] = False
        case "pump-09":  # a mounting comes loose
            vibration[span(19, 11, 8)] += 0.5
        case "pump-11":  # a sensor is unplugged
            vibration[span(20, 7, 4)] = np.nan
    flow = np.where(running, rng.uniform(20, 40), 1) + rng.normal(0, 0.3, count)
    time = START.timestamp() + np.arange(count) * 86_400 / A_DAY
    columns = {"time": time, "pump": [name] * count, "flow": flow, "vibration": vibration, "voltage": voltage}
    return pa.table(columns).filter(sent)


def main() -> None:
    rng = np.random.default_rng(0)
    fleet = pa.concat_tables(readings(rng, f"pump-{number:02}") for number in range(PUMPS)).sort_by("time")
    history = LEARNING_DAYS * A_DAY * PUMPS

    monitor = Monitor(PerKey(StreamLOF(fields=Fields(time="time")), key="pump"))
    monitor.learn_many(fleet[:history])
    found = monitor.detect_many(fleet[history:])
    for event, _, time, incident in found.notices + monitor.tick(START + timedelta(days=DAYS, hours=1)):
        when = datetime.fromtimestamp(time, UTC)
        who = incident.key or "all pumps"
        print(
            f"{when:%a %H:%M}  {event:9} {incident.cause:7} {incident.severity:3}  {who}: {incident.summary}"
        )


if __name__ == "__main__":
    main()
