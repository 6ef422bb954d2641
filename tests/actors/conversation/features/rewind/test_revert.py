import random

import pytest

from reprise.actors.protocol.content import AssistantMessage, ToolCall
from reprise.actors.protocol.files import FileChange, FileChanges, Rename
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.states import ABSENT, read_state
from tests.support.repositories import git, repository
from tests.support.rewind_harness import RewindHarness

START = r"seq 9 > f; mkdir d; seq 9 > d/g; printf '\0\1\2\3\377' > bin; ln -s f link"


async def rename(chat, old, new):
    folder = chat.services.folder
    await chat.run(f"rm -f {new}")
    step = Rename(source=str(folder / old), path=str(folder / new))
    chat.journal.append(FileChanges(workspace=str(folder), call="", changes=(step,), by="command"))
    (folder / old).rename(folder / new)


async def turns(chat, *scripts):
    """Run each as a turn, or as the user if it begins with `!`. Returns the turns' prompts."""
    for script in scripts:
        if script.startswith("!"):
            chat.site.sh(script[1:])
            continue
        chat.prompt(script)
        for command in script.split("; "):
            if command.startswith("mv "):
                await rename(chat, *command.split()[1:])
            else:
                await chat.run(command)
    return [turn.id for turn in (await chat.tree()).turns()]


def site_in(folder, *scripts):
    folder.mkdir()
    site = RewindHarness(folder, in_memory=True)
    for script in (START, *scripts):
        site.sh(script)
    return site


@pytest.mark.parametrize(
    ("first", "later", "alone"),
    [
        ("sed -i s/2/two/ f", "sed -i s/7/seven/ f", None),
        ("sed -i s/2/two/ f", "!sed -i 5d f; chmod 600 f", None),
        ("chmod 755 f", "echo 10 >> f", None),
        ("mkdir new; echo a > new/a", "mkdir -p new; echo b > new/b", None),
        ("rm -r d bin", "echo 10 >> f", None),
        ("ln -sf bin link; printf '\\0\\0' >> bin", "chmod 700 bin", None),
        ("sed -i s/2/two/ f", "mv f d/moved", None),
        ("rm d/g; echo x > d/h", "mv d e", None),
        ("mv f h", "echo 10 >> h", "echo 10 >> f"),
        ("mv d e; sed -i s/2/two/ e/g", "echo 10 >> e/g", "echo 10 >> d/g"),
        ("mv f h; sed -i s/2/two/ h", "mv h i", "mv f i"),
        ("mv f d/g", "echo 10 >> d/g", "echo 10 >> f"),
        ("seq 2 9 > d/g; cp f d/g && rm f", "echo 10 >> d/g", "echo 10 >> f"),
        ("mv d/g top", "mv d e", None),
    ],
)
async def test_files_end_as_if_only_the_later_work_was_done(tmp_path, first, later, alone):
    site, wanted = site_in(tmp_path / "a"), site_in(tmp_path / "b", alone or later.lstrip("!"))
    async with site.open() as chat:
        prompts = await turns(chat, first, later)
        before = site.files()
        await chat.move("revert", entry=prompts[0])
        assert site.files() == wanted.files()
        assert "reverted turn 1" in chat.journal.entries[-1].body.text
        await chat.move("undo")
        assert site.files() == before
        assert [turn.id for turn in (await chat.tree()).turns()] == prompts


@pytest.mark.parametrize(
    ("first", "later", "why"),
    [
        ("sed -i s/2/two/ f", "!sed -i '1i top\ns/two/deux/' f", "f conflicts .* at line 3"),
        ("sed -i s/2/two/ f", "rm f", "f conflicts: it is gone"),
        ("sed -i s/2/two/ f", "ln -sf bin f", "f conflicts: it is now a link"),
        ("echo a > new", "echo b >> new", "new conflicts: that turn created it"),
        ("rm f", "echo b > f", "f conflicts: that turn removed it"),
        ("chmod 700 f", "chmod 600 f", "f conflicts: its mode is now 600"),
        ("ln -sf bin link", "ln -sf d/g link", "link conflicts"),
        ("printf '\\0\\0' >> bin", "printf '\\0\\1' >> bin", "bin conflicts: it is a binary"),
        ("mv f h", "echo other > f", "f is in the way"),
    ],
)
async def test_a_conflict_is_named_and_touches_nothing(tmp_path, first, later, why):
    site = site_in(tmp_path / "a")
    async with site.open() as chat:
        prompts = await turns(chat, f"{first}; echo x > also", later)
        before, tip = site.files(), chat.journal.tip
        with pytest.raises(Refused, match=why):
            await chat.move("revert", entry=prompts[0])
        assert (site.files(), chat.journal.tip) == (before, tip)
        await chat.move("revert", entry=prompts[0], force=True)
        assert "also" not in site.files()
        await chat.move("redo")
        assert site.files() == before


async def test_an_edit_by_the_user_between_two_of_the_turns_own_stays(tmp_path):
    site = site_in(tmp_path / "a")
    async with site.open() as chat:
        prompt = chat.prompt()
        await chat.write("f", b"one\n2\n3\n4\n5\n6\n7\n8\n9\n")
        site.sh("sed -i s/5/five/ f")
        await chat.write("f", b"one\n2\n3\n4\nfive\n6\n7\n8\nnine\n")
        await chat.move("revert", entry=prompt.id)
    assert (site.folder / "f").read_text().split() == [*"1234", "five", *"6789"]


async def test_what_a_job_changes_during_a_later_turn_goes_with_the_turn_that_started_it(tmp_path):
    site = site_in(tmp_path / "a")
    async with site.open() as chat:
        first = chat.prompt()
        started = ToolCall(id="job", name="execute", arguments={"command": "build"})
        chat.journal.append(AssistantMessage(blocks=(started,)))
        second = chat.prompt()
        await chat.write("own", b"x")
        site.sh("touch built")
        state = read_state(built := site.folder / "built").state
        change = FileChange(path=str(built), before=ABSENT.state, after=state)
        body = FileChanges(workspace=str(site.folder), call="job", changes=(change,), by="command")
        chat.journal.append(body, {state.blob: b""})
        for prompt, name in (first, "built"), (second, "own"):
            preview = await chat.preview("revert", entry=prompt.id)
            assert [line.name for line in preview.touched] == [name]


async def test_the_commit_of_a_turn_stays_and_the_preview_says_so(tmp_path):
    site = RewindHarness(tmp_path, in_memory=True)
    repository(site.folder, {"f": "1\n"})
    commit = "git -c user.name=test -c user.email=test@example.invalid commit -qm Two f"
    async with site.open() as chat:
        [prompt] = await turns(chat, f"echo 2 > f && {commit}")
        done = await chat.move("revert", entry=prompt)
    assert "commits" in " ".join(done.caveats) and (site.folder / "f").read_text() == "1\n"
    assert git(site.folder, "log", "-1", "--format=%s") == "Two"
    assert not done.partial


async def test_a_revert_is_no_part_of_a_turn_and_is_made_once(tmp_path):
    site = site_in(tmp_path / "a")
    start = site.files()
    async with site.open() as chat:
        first, idle, last = await turns(chat, "sed -i s/2/two/ f", "true", "sed -i s/7/x/ f")
        await chat.move("revert", entry=first)
        reverted = site.files()
        for entry, why in (first, "reverted already"), (idle, "no file"), ("", "current branch"):
            with pytest.raises(Refused, match=why):
                await chat.move("revert", entry=entry)
        await chat.move("revert", entry=last)
        assert site.files() == start
    async with site.open() as chat:
        for move, wanted in ("undo", reverted), ("redo", start), ("redo", reverted):
            await chat.move(move)
            assert site.files() == wanted
        assert len((await chat.tree()).turns()) == 3


@pytest.mark.parametrize("seed", range(5))
async def test_turns_on_separate_lines_revert_in_any_order_through_renames(tmp_path, seed):
    site, chance = RewindHarness(tmp_path, in_memory=True), random.Random(seed)
    site.sh("seq 30 > f")
    lines, name = [str(number) for number in range(1, 31)], "f"
    places, scripts = chance.sample(range(0, 30, 3), 5), []
    for at in places:
        lines[at], new = f"new{at}", chance.choice([name, f"f{at}"])
        move = chance.choice([f"; mv {name} {new}", f" && cp {name} {new} && rm {name}"])
        scripts.append(f"sed -i {at + 1}s/.*/new{at}/ {name}" + move * (new != name))
        name = new
    async with site.open() as chat:
        made = list(zip(await turns(chat, *scripts), places, strict=True))
        for prompt, at in chance.sample(made, len(made)):
            await chat.move("revert", entry=prompt)
            lines[at] = str(at + 1)
            assert [data.decode().split() for _, data in site.files().values()] == [lines]


@pytest.mark.parametrize("more", ["", "; echo mine >> d/new"])
async def test_reverts_follow_a_file_that_the_user_renamed(tmp_path, more):
    site = site_in(tmp_path / "site")
    async with site.open() as chat:
        scripts = ("sed -i s/1/one/ f", "sed -i s/5/five/ f", f"!mv f d/new{more}")
        for prompt in await turns(chat, *scripts):
            await chat.move("revert", entry=prompt)
    assert (site.folder / "d/new").read_text().split() == [*"123456789", *["mine"] * bool(more)]
    assert "f" not in site.files()


async def test_an_older_file_with_like_lines_is_not_taken_for_a_renamed_one(tmp_path):
    site = site_in(tmp_path / "site", "sed s/1/one/ f > twin")
    async with site.open() as chat:
        [prompt] = await turns(chat, "sed -i s/1/one/ f", "!rm f")
        with pytest.raises(Refused, match=r"^f conflicts: it is gone · nothing reverted$"):
            await chat.move("revert", entry=prompt)


async def test_a_file_that_was_changed_while_it_was_moved_out_is_named(tmp_path):
    site = site_in(tmp_path / "site")
    async with site.open() as chat:
        await chat.turn("mv f ../f; echo 10 >> ../f; mv ../f f; echo new > new")
        [turn] = (await chat.tree()).turns()
        with pytest.raises(Refused, match="f changed while it was outside the workspace"):
            await chat.move("revert", entry=turn.id)
