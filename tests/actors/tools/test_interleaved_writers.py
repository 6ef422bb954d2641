import os
import random
import subprocess
import sys
from itertools import count

import pytest

from reprise.actors.tools import commits
from reprise.actors.tools.base import ToolError
from tests.support.workbench import Workbench

WRITER = """
import sys
from pathlib import Path
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.commits import Change, commit
from reprise.actors.tools.paths import ResolvedPath
from reprise.actors.tools.states import file_snapshot, read_state

path, written = Path(sys.argv[1]), 0
print(flush=True)
sys.stdin.read()
while written < 150:
    before = read_state(path)
    after = file_snapshot(before.data + f"{sys.argv[2]}{written}\\n".encode(), before.state.mode)
    try:
        commit([Change(ResolvedPath(path, "f"), before, after)])
        written += 1
    except ToolError:
        pass
"""


class Writer:
    """A model that only ever adds a line, and keeps every line that it was shown."""

    def __init__(self, root, chance):
        self.bench, self.chance = Workbench(root), chance
        self.memory, self.waiting = [], None

    async def read(self):
        page = self.chance.choice([{}, {}, {"limit": 2}, {"offset": 2}])
        rows = (await self.bench.text("read_file", path="f", **page)).split("\n")
        shown = [row.partition("\t")[2] for row in rows if "\t" in row]
        self.memory = list(dict.fromkeys([*shown, *self.memory]))

    async def plan(self, line):
        lines = [*self.memory, line]
        added = "".join(f"+{one}\n" for one in lines)
        tool, arguments = self.chance.choice(
            [
                ("write_file", {"path": "f", "content": "\n".join(lines) + "\n"}),
                ("apply_patch", {"patch": f"*** Delete File: f\n*** Add File: f\n{added}"}),
                ("edit_file", {"path": "f", "old_string": "top", "new_string": f"top\n{line}"}),
                ("apply_patch", {"patch": f"*** Update File: f\n top\n+{line}"}),
            ]
        )
        self.waiting = await self.bench.plan(tool, **arguments), line

    async def run(self):
        (plan, line), self.waiting = self.waiting, None
        await plan.run()
        self.memory = [*self.memory, line]
        return line


@pytest.mark.parametrize("seed", range(8))
async def test_no_interleaving_of_two_conversations_and_a_user_loses_a_line(tmp_path, seed):
    chance, numbers = random.Random(seed), count()
    writers = [Writer(tmp_path, chance), Writer(tmp_path, chance)]
    path = writers[0].bench.put("f", "top\nend\n")
    expected, accepted, refused = {"top", "end"}, 0, 0

    def user_saves():
        lines = path.read_text().splitlines()
        lines.insert(chance.randint(0, len(lines)), line := f"user {next(numbers)}")
        path.write_text("\n".join(lines) + "\n")
        expected.add(line)

    for writer in writers:
        writer.bench.while_journaling = lambda: chance.random() < 0.1 and user_saves()
    for _ in range(120):
        writer, step = chance.choice(writers), chance.random()
        if step < 0.1:
            user_saves()
        elif writer.waiting:
            try:
                expected.add(await writer.run())
                accepted += 1
            except ToolError:
                refused += 1
        elif step < 0.45:
            await writer.read()
        else:
            await writer.plan(f"model {next(numbers)}")
        assert set(path.read_text().splitlines()) == expected
    assert accepted and refused


@pytest.mark.thorough
@pytest.mark.parametrize("second", ["f", "elsewhere/hard-link"])
@pytest.mark.long(but=["f"])
def test_two_processes_that_race_lose_no_line(tmp_path, second):
    (path := tmp_path.resolve() / "f").touch()
    if second != "f":
        (tmp_path / "elsewhere").mkdir()
        os.link(path, tmp_path / second)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", WRITER]
    with (
        subprocess.Popen([*command, path, "a"], **pipes) as one,
        subprocess.Popen([*command, path.parent / second, "b"], **pipes) as other,
    ):
        for process in (one, other):
            process.stdout.readline()
        for process in (one, other):
            process.stdin.close()
        assert (one.wait(), other.wait()) == (0, 0)
    assert sorted(path.read_text().split()) == sorted(f"{w}{n}" for w in "ab" for n in range(150))


async def test_a_folder_that_stays_locked_fails_the_call(bench, monkeypatch):
    monkeypatch.setattr(commits, "WAIT_S", 0.01)
    with commits.write_lock(bench.folder / "other"):
        error = await bench.error("write_file", path="f", content="x")
    assert error == "f: another program keeps it locked. Nothing was changed."


async def test_a_link_swapped_in_at_the_last_moment_leads_no_write_away(bench, monkeypatch):
    ours, theirs = bench.put("ours/keep", "").parent, bench.put("theirs/keep", "").parent
    put_state = commits.put_state

    def put(path, state, data, check):
        check()
        ours.rename(bench.folder / "moved")
        ours.symlink_to(theirs)
        put_state(path, state, data)

    monkeypatch.setattr(commits, "put_state", put)
    await bench.text("write_file", path="ours/new", content="x")
    assert (bench.folder / "moved/new").exists() and not (theirs / "new").exists()


async def test_taking_a_patch_back_spares_what_others_wrote_meanwhile(bench, monkeypatch):
    first, second = bench.put("a", "1\n"), bench.put("b", "1\n")
    put_state = commits.put_state

    def put(path, *arguments):
        if path.name == second.name:
            first.write_text("2\nmine\n")
            second.write_text("1\nmine\n")
        put_state(path, *arguments)

    monkeypatch.setattr(commits, "put_state", put)
    patch = "*** Update File: a\n-1\n+2\n*** Update File: b\n-1\n+2"
    assert (await bench.error("apply_patch", patch=patch)).endswith("Not put back: a.")
    assert (first.read_text(), second.read_text()) == ("2\nmine\n", "1\nmine\n")
