"""The examples run as a user would run them, and show what they say they show."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def output_of(name):
    return subprocess.run(
        [sys.executable, EXAMPLES / name], capture_output=True, text=True, check=True
    ).stdout


def figure(pattern, text):
    return float(re.search(pattern, text)[1])


def test_the_sensor_example_opens_one_incident_for_each_fault():
    opened = re.findall(r"opened +(\w+) +\d+ +([\w -]+):", output_of("sensor_fleet.py"))
    assert [who for _, who in opened] == [f"pump-{number:02}" for number in range(1, 12, 2)] + ["all pumps"]
    assert {cause for cause, _ in opened} >= {"outlier", "stuck", "missing", "silent"}
