"""Run the benchmarks: `python benchmarks`, or `python benchmarks speed cli` for some of them."""

import argparse
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
USUAL = ["speed", "peers", "footprint", "cli", "formats", "report", "fraud", "pages", "accuracy"]
EVERY = sorted({path.stem for path in FOLDER.glob("*.py")} - {"__main__", "timing"})

parser = argparse.ArgumentParser(description=f"Run {', '.join(USUAL)}, or the benchmarks named.")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(EVERY))
names = parser.parse_args().names or USUAL
if unknown := set(names) - set(EVERY):
    parser.error(f"there is no benchmark called {unknown.pop()!r}")
for name in names:
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, FOLDER / f"{name}.py"], check=True)
