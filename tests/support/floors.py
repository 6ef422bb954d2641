"""Installs the lowest version of each library that pyproject.toml admits."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path


def lowest_requirements():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for requirement in (*project["dependencies"], *extras["local"], *extras["recall"]):
        pinned, floors = re.subn(r"^([\w.-]+)>=", r"\1==", requirement)
        assert floors == 1, f"{requirement} names no lowest version"
        yield pinned


if __name__ == "__main__":
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *lowest_requirements()], check=True
    )
