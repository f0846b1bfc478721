import csv
import io
import json
import os
import select
import subprocess
import sys
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pytest

from streamlof.cli.app import build_app
from streamlof.io.reading import source


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        header = self.out.removeprefix("\ufeff").partition("\n")[0]
        if header.startswith("{"):
            return [json.loads(line) for line in self.out.split("\n")[:-1]]
        delimiter = header[header.rindex("is_outlier") + len("is_outlier")]
        return list(
            csv.DictReader(io.StringIO(self.out.removeprefix("\ufeff"), newline=""), delimiter=delimiter)
        )

    @property
    def scores(self):
        return [float(str(row["score"]).replace(",", ".")) for row in self.rows if not row["error"]]

    @property
    def message(self):
        """Standard error on one line, without the box that typer draws."""
        return " ".join(self.err.replace("│", " ").split())


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for forced in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(forced, raising=False)
    app = build_app()

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            app([str(argument) for argument in arguments])
        return Result(ended.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def score(cli, tmp_path):
    """Saves text or bytes as a file and scores it."""

    def run(content, *flags, name="in.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("score", name, *flags)

    return run


@pytest.fixture
def read_in_blocks(monkeypatch):
    def resize(size):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        monkeypatch.setattr(source, "_CHUNK_BYTES", size)

    return resize


@pytest.fixture
def readings():
    """Three hundred plant readings, of which the one at index 250 is far too hot."""
    random = np.random.default_rng(0)
    rows = [
        {
            "time": (datetime(2026, 3, 1) + timedelta(minutes=95 * index)).isoformat(" "),
            "température": round(random.normal(20, 1), 2),
            "flow": round(random.normal(600, 900), 1),
            "site": ["Zürich", "Lyon"][random.integers(2)],
        }
        for index in range(300)
    ]
    rows[250]["température"] = 45.5
    rows[100]["flow"] = None
    return rows


@pytest.fixture
def as_csv():
    def write(rows, **dialect):
        text = io.StringIO()
        writer = csv.DictWriter(text, rows[0], **{"lineterminator": "\n"} | dialect)
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    return write


@pytest.fixture
def as_jsonl():
    return lambda rows: "".join(json.dumps(row) + "\n" for row in rows)


class Process(subprocess.Popen):
    def send(self, text):
        self.stdin.write(text.encode())

    def answer(self):
        assert select.select([self.stdout], [], [], 90)[0], "no answer"
        return self.stdout.readline().decode()

    def ending(self):
        """The exit status and standard error, with standard input left as it is."""
        status, errors = self.wait(90), self.stderr.read().decode()
        assert "Traceback" not in errors
        assert "Exception" not in errors
        return status, errors


@pytest.fixture
def spawn(tmp_path):
    """Starts the command as a process with pipes."""
    started = []

    def start(*arguments, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [sys.executable, "-m", "streamlof.cli", *arguments]
        started.append(
            Process(command, bufsize=0, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, **streams)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
