"""A real schema registry, Apicurio's, built from its Maven artifacts; and small HTTP servers of our own."""

import contextlib
import json
import shutil
import subprocess
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from kafka_harness import wait_until
from streamlof_kafka.local_broker import CACHE, free_port

VERSION = "2.1.5.Final"
APP = f"""<groupId>io.apicurio</groupId>
  <artifactId>apicurio-registry-app</artifactId><version>{VERSION}</version>"""
# Apicurio names two more repositories, for one library that Maven Central has under another name.
SWITCHED_OFF = "".join(
    f"<repository><id>{name}</id><url>file:///unused</url><releases><enabled>false</enabled></releases>"
    "<snapshots><enabled>false</enabled></snapshots></repository>"
    for name in ("confluent", "jitpack.io")
)
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamlof</groupId><artifactId>registry</artifactId><version>1</version>
  <repositories>{SWITCHED_OFF}</repositories>
  <dependencyManagement><dependencies><dependency>
    {APP.replace("registry-app", "registry")}<type>pom</type><scope>import</scope>
  </dependency></dependencies></dependencyManagement>
  <dependencies>
    <dependency>{APP}<exclusions><exclusion>
      <groupId>com.github.everit-org.json-schema</groupId><artifactId>*</artifactId>
    </exclusion></exclusions></dependency>
    <dependency>
      <groupId>com.github.erosb</groupId><artifactId>everit-json-schema</artifactId><version>1.14.1</version>
    </dependency>
  </dependencies>
  <build><plugins><plugin>
    <groupId>io.quarkus</groupId><artifactId>quarkus-maven-plugin</artifactId><version>2.2.3.Final</version>
    <executions><execution><goals><goal>build</goal></goals></execution></executions>
  </plugin></plugins></build>
</project>"""


def build_registry():
    built = CACHE / f"apicurio-registry-{VERSION}"
    if built.is_dir():
        return built
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)

        def maven(*arguments):
            subprocess.run([shutil.which("mvn"), "-q", "-B", *arguments], cwd=folder, check=True)

        (folder / "pom.xml").write_text(POM)
        maven(
            "dependency:copy",
            f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}",
            "-DoutputDirectory=.",
        )
        with zipfile.ZipFile(folder / f"apicurio-registry-app-{VERSION}.jar") as jar:
            settings = jar.read("application.properties").decode()
        # Unless Quarkus indexes the application's own jar, every path answers 404.
        index = "\nquarkus.index-dependency.app"
        settings += f"{index}.group-id=io.apicurio{index}.artifact-id=apicurio-registry-app\n"
        (folder / "src/main/resources").mkdir(parents=True)
        (folder / "src/main/resources/application.properties").write_text(settings)
        maven("package")
        with contextlib.suppress(OSError):  # another process has just built the same
            (folder / "target").rename(built)
    return built


@contextlib.contextmanager
def real_registry():
    """Yields the address of its Confluent API."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1"]
    command = [*java, f"-Dquarkus.http.port={port}", "-jar", build_registry() / "registry-1-runner.jar"]

    def answers():
        assert process.poll() is None
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/subjects").is_success

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(answers, "the registry")
            yield url
        finally:
            process.kill()


@contextlib.contextmanager
def http_server(answer, tls=None):
    """Yields the address of a server on which `answer(request)` gives a status and what to send as JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            status, content = answer(self)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
