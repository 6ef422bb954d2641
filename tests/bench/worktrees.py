"""How soon a worktree of 10,000 files is ready, beside `git worktree add`."""

import statistics
import time

from reprise.actors.worktrees import status
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.creation import create
from tests.support.repositories import ENVIRONMENT, commit, git
from tests.support.scale import scaled
from tests.support.scratch import scratch_product

FILES = scaled(10_000)
RUNS = 7 if FILES <= 10_000 else 3  # each leaves four checkouts on the disk


def main():
    """The ways take turns, so that a change in the machine's load falls on all of them. The time
    to write a checkout varies widely from run to run, so the range is given too."""
    with scratch_product() as product:
        top, made = product.folder, []
        git(top, "init", "-q")
        git(top, "config", "gc.auto", "0")  # or the commit would start one beside ours
        files = {
            f"d{number // 50}/f{number}.py": f"x = {number}\n" * 100 for number in range(FILES)
        }
        commit(top, files | {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
        git(top, "gc", "-q")
        (top / ".env").write_text("A=1\n")
        plain, trusted = Access((), ENVIRONMENT), Access([str(top)], ENVIRONMENT)
        ways = {
            "git worktree add": lambda run: git(top, "worktree", "add", "-q", f"../git{run}"),
            "Reprise": lambda _: made.append(create(str(top), plain).worktree),
            "Reprise, trusted": lambda _: create(str(top), trusted),
            "Reprise, with changes": lambda _: create(str(top), plain, with_changes=True),
            "counting its changes": lambda _: status.read(made[-1], plain),
        }
        seconds = {name: [] for name in ways}
        for run in range(RUNS):
            for name, way in ways.items():
                began = time.monotonic()
                way(run)
                seconds[name].append(time.monotonic() - began)
        assert (made[0].top / ".env").exists()
    floor = statistics.median(seconds["git worktree add"])
    for name, times in seconds.items():
        median, spread = statistics.median(times), f"{min(times):.2f} to {max(times):.2f} s"
        print(f"{name}: {1000 * median:.0f} ms ({spread}), {median / floor:.2f} times git's")


if __name__ == "__main__":
    main()
