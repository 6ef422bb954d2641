"""How often `search_code`, given a bug report, lists the file to mend among its first five files.

    python -m tests.bench.localisation REPORTS.jsonl CLONE...

Each line of REPORTS has a `repository` such as "sympy/sympy", a `commit`, a `report` and the `file`
that the fix changed. The clones are only read. Commits are visited in date order, so that one index
follows each repository as it would a user's.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import trio

from reprise.actors.index import actor
from tests.support.code_search import search


def git(clone, *arguments, **more):
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, text=True, **more)


def locate(commit, clones):
    """The clone that has it, and its date."""
    for clone in clones:
        if date := git(clone, "log", "-1", "--format=%ct", commit, "--").stdout:
            return clone, int(date)
    raise SystemExit(f"no clone has the commit {commit}")


def rank(row, clone, root):
    tree = root / row["repository"]
    tree.mkdir(parents=True, exist_ok=True)
    checkout = ("--work-tree", tree, "read-tree", "--reset", "-u", row["commit"])
    git(clone, *checkout, env=os.environ | {"GIT_INDEX_FILE": f"{tree}.index"}, check=True)
    found = trio.run(search, root / "data", tree, row["report"])
    files = list(dict.fromkeys(hit.path for hit in found.hits))
    return files.index(row["file"]) + 1 if row["file"] in files else None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("reports", type=Path, nargs="?")
    parser.add_argument("clones", nargs="*")
    given = parser.parse_args()
    if given.reports is None:
        print("Not run, since it needs data: see docs/performance.md.")
        return
    actor.WAIT_S = float("inf")  # the score must not depend on the machine
    rows = [json.loads(line) for line in given.reports.read_bytes().splitlines()]
    places = [locate(row["commit"], given.clones) for row in rows]
    with tempfile.TemporaryDirectory() as root:
        for (clone, _), row in sorted(zip(places, rows, strict=True), key=lambda one: one[0]):
            row["rank"] = rank(row, clone, Path(root).resolve())
            print(row["commit"][:10], row["file"], row["rank"], flush=True)
    for name, part in (("all", rows), ("odd lines", rows[::2]), ("even lines", rows[1::2])):
        ranks = [row["rank"] for row in part if row["rank"]]
        shares = (f"{sum(one <= n for one in ranks) / (len(part) or 1):.3f}" for n in (1, 5, 10))
        print(f"{name}, {len(part)} reports: first, among 5, among 10: {', '.join(shares)}")


if __name__ == "__main__":
    main()
