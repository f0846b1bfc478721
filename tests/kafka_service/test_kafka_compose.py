"""The Python commands of docker-compose.yml, run against the test broker."""

import json
import shlex
import subprocess
import sys

import pytest
import yaml
from kafka_harness import ROOT, STREAMLOF, wait_until
from streamlof_kafka.local_broker import free_port

pytestmark = pytest.mark.kafka


def test_the_generator_the_scorer_and_the_tail_print_an_alert(pipeline, tmp_path):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    settings = pipeline.settings
    local = {
        "python": [sys.executable, "-u"],
        "streamlof": STREAMLOF,
        "kafka:19092": [settings.bootstrap_servers],
        "8000": [str(free_port())],
        **{
            name: [f"{settings.group}-{name}"]
            for name in ("events", "scores", "alerts", "fraud", "alert-tail")
        },
    }
    processes = []

    def start(name):
        words = [part for word in shlex.split(services[name]["command"]) for part in local.get(word, [word])]
        with (tmp_path / name).open("w") as printed:
            processes.append(subprocess.Popen(words, cwd=ROOT, stdout=printed))

    def alert_on_an_amount():
        assert all(process.poll() is None for process in processes)
        alerts = map(json.loads, (tmp_path / "alerts").read_text().split("\n")[:-1])
        return any(alert["is_outlier"] and alert["reasons"][0]["feature"] == "amount" for alert in alerts)

    try:
        start("generator")
        start("scorer")
        wait_until(lambda: settings.alerts in pipeline.admin.list_topics(), "the scorer to start")
        start("alerts")
        wait_until(alert_on_an_amount, "an alert")
    finally:
        for process in processes:
            process.kill()
            process.wait()
