"""Apache Kafka on this machine's loopback address, for trials and tests. Needs Java 17 and Maven.

python -m streamlof_kafka.local_broker
"""

import argparse
import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from .errors import ServiceError

KAFKA_VERSION = "4.3.1"
HOST = "127.0.0.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamlof"
_ARTIFACTS = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",
    "org.apache.logging.log4j:log4j-core:2.25.5",
)
_SMALL_AND_QUICK = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_START_SECONDS = 120
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "num.partitions": "3",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
}


def fetch_jars(*artifacts: str) -> Path:
    """A cached folder that holds Maven artifacts (`group:name:version`) and all that they need."""
    jars = CACHE / "-".join(artifacts[0].split(":")[1:])
    if jars.is_dir():
        return jars
    dependency = (
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    )
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        Path(work, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>streamlof</groupId>"
            "<artifactId>jars</artifactId><version>1</version><dependencies>"
            + "".join(dependency.format(*artifact.split(":")) for artifact in artifacts)
            + "</dependencies></project>"
        )
        _run([_program("mvn"), "-q", "-B", "dependency:copy-dependencies", "-DincludeScope=runtime"], work)
        try:
            Path(work, "target", "dependency").rename(jars)
        except OSError:
            if not jars.is_dir():  # otherwise another process has just fetched the same
                raise
    return jars


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


class LocalBroker:
    """One Kafka node with its data in `folder`. It can be stopped and started again.

    `listeners` adds ports by security protocol, and `properties` adds to the broker's settings.
    Nodes that are to join need the same `cluster`.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, str] | None = None,
        cluster: uuid.UUID | None = None,
    ) -> None:
        self._cluster = cluster or uuid.uuid4()
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.folder = folder.resolve()
        ports = {"PLAINTEXT": self.port, "CONTROLLER": free_port(), **(listeners or {})}
        self._properties = {
            **_ONE_NODE,
            "log.dirs": (self.folder / "data").as_posix(),
            "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{'PLAINTEXT' if name == 'CONTROLLER' else name}" for name in ports
            ),
            **(properties or {}),
        }
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Return once the broker serves clients."""
        java = [_program("java"), *_SMALL_AND_QUICK, "-cp", str(fetch_jars(*_ARTIFACTS) / "*")]
        self.folder.mkdir(parents=True, exist_ok=True)
        config, log = self.folder / "server.properties", self.folder / "broker.log"
        config.write_text("".join(f"{name}={value}\n" for name, value in self._properties.items()))
        if not (self.folder / "data").exists():
            cluster = base64.urlsafe_b64encode(self._cluster.bytes).decode().rstrip("=")
            _run([*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", str(config)])
        with log.open("wb") as sink:
            command = [*java, "-Dlog4j2.level=INFO", "kafka.Kafka", str(config)]
            self._process = subprocess.Popen(command, stdout=sink, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + _START_SECONDS
        while "Kafka Server started" not in (text := log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                causes = [line for line in text.splitlines() if "Exception" in line]
                raise ServiceError("Kafka did not start:\n" + ("\n".join(causes[-5:]) or text[-2000:]))
            time.sleep(0.1)

    def stop(self, kill: bool = False) -> None:
        if self._process:
            self._process.kill() if kill else self._process.terminate()
            self._process.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop(kill=True)

    def wait(self) -> None:
        if self._process:
            self._process.wait()


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise FileNotFoundError(f"{name} is not on the PATH: a local Kafka needs Java 17 or later, and Maven")


def _run(command: list[str], folder: str | None = None) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise ServiceError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka until Ctrl-C, then delete its data.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Apache Kafka {KAFKA_VERSION}; the first run downloads 45 MB.", flush=True)
    try:
        with (
            contextlib.suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="streamlof-kafka-") as folder,
            LocalBroker(Path(folder), port) as broker,
        ):
            print(f"Kafka is ready at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
            broker.wait()
    except (ServiceError, FileNotFoundError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
