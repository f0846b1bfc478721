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


def test_the_card_example_catches_large_frauds_and_a_burst():
    large, burst = re.split(r"(?m)^(?=\d+ of 20 ordinary-sized)", output_of("card_fraud.py"))
    assert figure(r"(\d+) of the top 50", large) >= 45
    assert figure(r"([\d.]+)% of honest", large) <= 0.5
    assert figure(r"(\d+) of 20", burst) >= 5
    assert "seconds_since_last 3.00" in burst


def test_the_sensor_example_needs_its_shingle_for_odd_shapes():
    plain, shingled = output_of("sensor_fleet.py").split("shingle=16")
    assert re.findall(r"(pump-\d+).*missed", plain) == ["pump-03", "pump-08"]
    assert re.findall(r"(pump-\d+).*alerts", shingled) == ["pump-03", "pump-08", "pump-15"]
    assert figure(r"([\d.]+)% of readings", shingled) <= 0.1
