"""Run the benchmarks: `python benchmarks`, or `python benchmarks speed cli` for some of them."""

import argparse
import subprocess
import sys
from pathlib import Path

USUAL = ["speed", "footprint", "cli", "accuracy"]
NEED_JAVA = ["kafka_service", "spark"]

parser = argparse.ArgumentParser(description=f"Run {', '.join(USUAL)}, or the benchmarks named.")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(USUAL + NEED_JAVA))
for name in parser.parse_args().names or USUAL:
    if name not in USUAL + NEED_JAVA:
        parser.error(f"there is no benchmark called {name!r}")
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
