"""`tox -e bench`, or `python -m tests.bench [NAME...]`: each benchmark, in a process of its own."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tests.support.scale import VARIABLE

parser = argparse.ArgumentParser()
parser.add_argument("names", nargs="*", metavar="NAME")
parser.add_argument("--scale", default="1", help="times the usual size")
given = parser.parse_args()
everything = {path.stem for path in Path(__file__).parent.glob("[!_]*.py")}
need_more = {"peers", "bill", "localisation", "locomo"}  # other agents, or public data
for name in given.names or sorted(everything - need_more):
    print(f"== {name}", flush=True)
    command = [sys.executable, "-m", f"tests.bench.{name}"]
    subprocess.run(command, check=True, env={**os.environ, VARIABLE: given.scale})
