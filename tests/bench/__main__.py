"""`tox -e bench`, or `python -m tests.bench [NAME...]`: each benchmark, in a process of its own."""

import subprocess
import sys
from pathlib import Path

everything = {path.stem for path in Path(__file__).parent.glob("[!_]*.py")}
for name in sys.argv[1:] or sorted(everything - {"peers"}):  # which has `tox -e peers`
    print(f"== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.bench.{name}"], check=True)
