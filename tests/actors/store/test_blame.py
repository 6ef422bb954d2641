import itertools
import random
import subprocess
from contextlib import suppress

import pytest

from reprise.actors.protocol.blame import ReadBlame
from reprise.actors.protocol.content import AssistantMessage, ToolCall, new_key
from reprise.actors.protocol.files import FileChange, FileChanges, Rename
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import erasure
from reprise.actors.tools.states import read_state
from tests.support.repositories import repository
from tests.support.rewind_harness import RewindHarness


async def blame(site, name):
    """For each line, the prompt that wrote it."""
    path = site.folder / name
    found = await site.call("store", ReadBlame(path=str(path), data=path.read_bytes()))
    return [None if at is None else found.origins[at].prompt for at in found.lines]


async def command(chat, script, *names, renames=(), call=None):
    """Run a command, and journal its renames and what it did to these files."""
    folder = chat.services.folder
    if call is None:
        made = ToolCall(id=(call := new_key()), name="execute", arguments={"command": script})
        chat.journal.append(AssistantMessage(blocks=(made,)))
    old = [read_state(folder / name) for name in names]
    subprocess.run(["sh", "-c", script], cwd=folder, check=True, capture_output=True)
    new = [read_state(folder / name) for name in names]
    steps = [Rename(source=str(folder / a), path=str(folder / b)) for a, b in renames] + [
        FileChange(path=str(folder / name), before=before.state, after=after.state)
        for name, before, after in zip(names, old, new, strict=True)
    ]
    body = FileChanges(workspace=str(folder), call=call, changes=tuple(steps), by="command")
    chat.journal.append(body, {one.state.blob: one.data for one in old + new if one.state.blob})
    await chat.journal.saved()


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(2, 20))]
)
@pytest.mark.long(but=["2"])
async def test_blame_agrees_with_a_model_in_which_every_line_is_unique(tmp_path, seed):
    site, chance, serial = RewindHarness(tmp_path, True), random.Random(seed), itertools.count()
    name, authors = "f0", {}

    def edited(author):
        lines = (site.folder / name).read_text().splitlines()
        for _ in range(chance.randint(1, 3)):
            at, new = chance.randint(0, len(lines)), f"line {next(serial)}"
            lines[at : at + chance.randint(0, 1)] = [new] * (chance.random() < 0.8 or not lines[3:])
            authors[new] = author
        return "".join(f"{line}\n" for line in lines)

    (site.folder / name).write_text("".join(f"old {n}\n" for n in range(12)))
    async with site.open("a") as first, site.open("b") as second:
        for step in range(25):
            chat, prompt = chance.choice([first, second]), f"prompt {step}"
            action = chance.choice(["tool", "command", "user", "rename", "undo", "redo", "revert"])
            if action == "user":
                (site.folder / name).write_text(edited(None))
            elif action == "tool":
                chat.prompt(prompt)
                await chat.write(name, edited(prompt).encode())
            elif action == "command":
                chat.prompt(prompt)
                await command(chat, f"printf '{edited(prompt)}' > {name}", name)
            elif action == "rename":
                chat.prompt(prompt)
                await command(chat, f"mv {name} f{step + 1}", name, f"f{step + 1}")
            elif turns := (await chat.tree()).turns():
                with suppress(Refused):
                    await chat.move(action, entry=chance.choice(turns).id * (action == "revert"))
            await chat.journal.saved()
            for name in sorted(site.files()):  # an undo can bring an old name back beside the new
                wanted = list(map(authors.get, (site.folder / name).read_text().splitlines()))
                assert await blame(site, name) == wanted, (step, action)


async def test_lines_that_git_puts_back_or_brings_in_are_not_the_turns(tmp_path):
    site = RewindHarness(tmp_path, True)
    git = "git -c user.name=test -c user.email=test@example.invalid"
    site.sh(f"git init -q; seq 3 > f; git add f; {git} commit -qm one; git checkout -qb other")
    site.sh(f"echo theirs >> f; {git} commit -qam two; git checkout -q -")
    async with site.open() as chat:
        for prompt, script, wanted in [
            ("edit", "sed -i s/2/two/ f", [None, "edit", None]),
            ("stash", f"{git} stash", [None] * 3),
            ("pop", f"{git} stash pop && true", [None, "edit", None]),
            ("both", "git checkout -- f && echo 4 >> f", [None] * 3 + ["both"]),
            ("switch", "git checkout -f other", [None] * 4),
            ("branch", "git checkout -b new && sed -i s/1/one/ *", ["branch"] + [None] * 3),
            ("again", "sed -i s/one/1/ f", ["again"] + [None] * 3),
        ]:
            chat.prompt(prompt)
            await command(chat, script, "f")
            assert await blame(site, "f") == wanted, prompt


async def test_authors_follow_renames_of_folders_by_the_user_and_over_the_old_file(tmp_path):
    site = RewindHarness(tmp_path, True)
    site.sh("mkdir a; echo old > a/f")
    async with site.open() as chat:
        chat.prompt("write")
        await chat.write("a/f", b"old\nnew")
        chat.prompt("move")
        await command(chat, "mv a b", renames=[("a", "b")])
        chat.prompt("replace")
        await command(chat, r"printf 'top\r\nold\r\nnew\r\n' > draft", "draft")
        await command(chat, "rm b/f", "b/f")
        await command(chat, "mv draft b/f", renames=[("draft", "b/f")])
        assert await blame(site, "b/f") == ["replace", None, "write"]
    site.sh("echo mine >> b/f")
    assert await blame(site, "b/f") == ["replace", None, "write", None]


async def test_a_file_that_the_user_renamed_or_took_from_a_worktree_keeps_its_authors(tmp_path):
    site = RewindHarness(tmp_path, True)
    repository(site.folder)
    site.sh("git worktree add ../apart")
    async with site.open() as chat, site.open("b", site.root / "apart") as apart:
        chat.prompt("here")
        await chat.write("f", b"one\n")
        apart.prompt("there")
        await apart.write("g", b"two\n")
    site.sh("mv f moved; (echo mine; cat ../apart/g) > g; git worktree remove --force ../apart")
    assert (await blame(site, "moved"), await blame(site, "g")) == (["here"], [None, "there"])


async def test_undoing_turns_that_cancel_out_credits_neither(tmp_path):
    site = RewindHarness(tmp_path, True)
    site.sh("echo a > f")
    async with site.open() as chat:
        for prompt, data in ("first", b"b\n"), ("second", b"a\n"):
            chat.prompt(prompt)
            await chat.write("f", data)
        for move, wanted in (
            ("undo", "first"),
            ("undo", None),
            ("redo", "first"),
            ("redo", "second"),
        ):
            await chat.move(move)
            assert await blame(site, "f") == [wanted]


async def test_a_line_that_the_user_types_after_its_turn_was_undone_is_the_users(tmp_path):
    site = RewindHarness(tmp_path, True)
    async with site.open() as chat:
        chat.prompt()
        await chat.write("f", b"same\n")
        await chat.move("undo")
    site.sh("echo same > f")
    assert await blame(site, "f") == [None]


async def test_a_background_jobs_lines_belong_to_the_turn_that_started_it(tmp_path):
    site = RewindHarness(tmp_path, True)
    async with site.open() as chat:
        chat.prompt("start")
        made = ToolCall(id="job", name="execute", arguments={"command": "serve"})
        chat.journal.append(AssistantMessage(blocks=(made,)))
        chat.prompt("later")
        await command(chat, "echo x > f", "f", call="job")
    assert await blame(site, "f") == ["start"]


async def test_a_deleted_session_leaves_the_index_and_the_others_keep_their_lines(tmp_path):
    site = RewindHarness(tmp_path, True)
    for session, data in ("a", b"1\n"), ("b", b"1\n2\n"):
        async with site.open(session) as chat:
            chat.prompt(session)
            await chat.write("f", data)
    with site.database.writing(sync=False) as sql:
        erasure.erase(sql, "a")
        assert sql.execute("SELECT count(*) FROM changed_paths").fetchone()[0] == 1
    assert await blame(site, "f") == [None, "b"]


async def test_a_version_that_was_not_saved_costs_only_its_own_lines(tmp_path):
    site = RewindHarness(tmp_path, True)
    async with site.open() as chat:
        for prompt, data in ("a", b"1\n"), ("b", b"1\n2\n"), ("c", b"1\n2\n3\n"):
            chat.prompt(prompt)
            await chat.write("f", data)
    site.sh("echo 4 >> f")
    with site.database.writing(sync=False) as sql:
        sql.execute("DELETE FROM blobs WHERE data = ?", (b"1\n2\n3\n",))
    assert await blame(site, "f") == ["a", "b", None, None]


async def test_tracing_tells_what_git_brought_in_from_what_the_same_command_then_wrote(tmp_path):
    site = RewindHarness(tmp_path, True)
    git = "git -c user.name=test -c user.email=test@example.invalid"
    site.sh(f"git init -q; seq 3 > f; git add f; {git} commit -qm one; git checkout -qb other")
    site.sh(f"seq 5 > f; {git} commit -qam two; git checkout -q -")
    site.sh("echo 'git merge other' > ../update")
    async with site.open() as chat:
        for prompt, script, wanted in [
            ("script", "sh ../update && sed -i s/5/five/ *", [None] * 4 + ["script"]),
            ("idle", "git merge other && sed -i s/1/one/ *", ["idle", *[None] * 3, "script"]),
            ("stash", f"{git} stash; {git} stash pop", ["idle", *[None] * 3, "script"]),
            ("show", "git show HEAD:f > f", [None] * 5),
            ("patch", "seq 6 | diff -u -L a/f -L b/f f - | git apply", [None] * 5 + ["patch"]),
        ]:
            chat.prompt(prompt)
            call = ToolCall(id=new_key(), name="execute", arguments={"command": script})
            chat.journal.append(AssistantMessage(blocks=(call,)))
            await chat.run(script, call.id)
            await chat.journal.saved()
            assert await blame(site, "f") == wanted, prompt
