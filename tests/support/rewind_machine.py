"""A seeded run of turns and moves, checked against photographs of the files.

The agent's commands are really traced, while a user and a second conversation write beside them.
Each undo, redo and revert must be exact, or refuse and touch nothing.
"""

import itertools
import os
import random
import re
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import trio

from reprise.actors.conversation.features.rewind.steps import is_within_any
from reprise.actors.protocol.files import FileChanges, Rename
from reprise.actors.runtime.errors import Refused
from tests.support import git_turns, repositories
from tests.support.file_systems import other_file_system
from tests.support.rewind_harness import RewindHarness, picture

NAMES = ("a", "b", "d", "d/a", "d/e", "d/e/é f", "g", "g/a", ".env", "x.log", "caf\udce9")
SCRIPTS = (
    "mkdir -p \"$(dirname '{a}')\"; echo {word} > '{a}'",
    "echo {word} >> '{a}'",
    "test -f '{a}' && sed -i '1i {word}' '{a}'",
    "printf '\\351\\0\\r\\n' > '{a}'",
    "rm -rf '{a}'",
    "rm -rf '{a}'; mkdir -p '{a}'",
    "rm -rf '{a}'; ln -s gone/{word} '{a}'",
    "chmod {mode} '{a}'",
    "mv -T '{a}' '{b}'",
    "mv -T '{a}' '{b}'",
    "mv -T {folder} {other_folder}",
    "mv -nT '{a}' {outside}",
    "mv -nT {outside} '{a}'",
    "ln -f ../out/master twin",
    "echo {word} > twin.new; mv twin.new twin",
)
START = """
printf '.env\\n*.log\\n' > .gitignore; echo old-env > .env; chmod 600 .env
mkdir -p d/e ../out/p; echo old-deep > d/a; echo old-twin > twin; echo old-master > ../out/master
echo old-out > ../out/p/a; echo old-q > ../out/q; echo old-far > {far}/q
"""
OTHERS = ("users", "theirs")  # the files that no turn touches
ENVIRONMENT = repositories.ENVIRONMENT | {"GIT_EDITOR": "true"}
STEPS = 9


def run(seed, counts):
    """Raises `AssertionError` with the run's history. `counts` gains what was tried."""
    with ExitStack() as stack:
        root = stack.enter_context(tempfile.TemporaryDirectory())
        far = stack.enter_context(other_file_system())
        machine = Machine(seed, RewindHarness(root, in_memory=seed % 3 == 0), far, counts)
        stack.callback(machine.site.database.close)
        try:
            trio.run(machine.run)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            where = "".join(traceback.format_exception(error, limit=-2))
            lines = (f"seed {seed}", *map(ascii, machine.log), where)
            raise AssertionError("\n    ".join(lines)) from error


def words(photo):
    """Every write adds a word of its own, so these tell whose work is there, under any name."""
    contents = (data for _, data in photo.values() if isinstance(data, bytes))
    return {word for data in contents for word in data.split() if word[:1].isalpha()}


def surplus(photo, other):
    """What is in a photograph and not in the other, with git's view line by line."""

    def facts(one):
        view = one.get(".git", ("", ""))[1].splitlines()
        return {*view, *(item for item in one.items() if item[0] != ".git")}

    return ascii(facts(photo) - facts(other))


class Machine:
    def __init__(self, seed, site, far, counts: Counter):
        self.site, self.far, self.counts, self.log = site, Path(far), counts, []
        self.random, self.uses_git = random.Random(seed), seed % 10 == 0
        self.words = (f"word{number}" for number in itertools.count())
        self.named = set()  # the paths outside that a preview said would stay
        self.others = {}  # what the user and the second conversation last wrote
        self.tip, self.photos, self.departures = None, {}, []
        self.before = {}  # for each tip, where an undo leads
        self.prompts = {}  # for each turn's tip, its prompt

    async def run(self):
        self.site.sh(START.format(far=self.far))
        if self.uses_git:
            exclude = f"printf '%s\\n' {' '.join(OTHERS)} > .git/info/exclude"
            git_turns.shell(self.site.folder, git_turns.SETUP + exclude)
        else:
            self.site.sh("echo old-a > a; mkdir d/.git; echo old-head > d/.git/HEAD")
        self.photos[None] = self.photo()
        rules = [self.turn] * 4 + [self.undo] * 2 + [self.redo, self.jump, self.jump, self.revert]
        chosen = [self.turn, *self.random.choices(rules, k=STEPS), self.meddle]
        while chosen:  # it is opened afresh now and then, so nothing can depend on memory
            async with self.site.open("a") as self.chat, self.site.open("b") as self.second:
                for rule in chosen[:4]:
                    await rule()
            del chosen[:4]

    def photo(self):
        found = self.site.files()
        others = {name: found.pop(name)[1] for name in OTHERS if name in found}
        assert others == self.others
        for name, folder in (("../out", self.site.root / "out"), ("../far", self.far)):
            found |= {f"{name}/{path}": one for path, one in picture(folder).items()}
        if self.uses_git:
            found = {name: one for name, one in found.items() if name.split("/")[0] != ".git"}
            view = git_turns.git_view(self.site.folder)
            # Where it was detached from is read from the reflog, which an undo only adds to.
            found[".git"] = ("git", re.sub(r"HEAD detached .*", "HEAD detached", view))
        self.last_photo = self.without_named(found)
        return self.last_photo

    def without_named(self, photo):
        """A file that a command both wrote and put outside stays there, and the preview says so."""
        folders = {"../out": str(self.site.root / "out"), "../far": str(self.far)}
        for name in list(photo):
            path = folders.get(name[:6], "") + name[6:]
            if name[:6] in folders and is_within_any(path, self.named):
                del photo[name]
        return photo

    def expect(self, wanted):
        found, wanted = self.photo(), self.without_named(wanted)
        assert found == wanted, f"found {surplus(found, wanted)} for {surplus(wanted, found)}"

    def script(self):
        choose = self.random.choice
        if self.uses_git and self.random.random() < 0.6:
            return choose(git_turns.OPERATIONS)
        folders = ("d", "d/e", "g", "g/a")
        return choose(SCRIPTS).format(
            a=choose(NAMES),
            b=choose(NAMES),
            folder=choose(folders),
            other_folder=choose(folders),
            outside=choose(("../out/p", "../out/q", "../out/r", self.far / "q", self.far / "r")),
            mode=choose(("700", "755", "u+x,o-r", "555")),
            word=next(self.words),
        )

    async def turn(self):
        prompt = self.chat.prompt()
        for _ in range(self.random.randint(1, 2)):
            await self.random.choice([self.command] * 6 + [self.edit, self.rename])()
        tip = self.chat.answer().id
        self.prompts[tip] = prompt.id
        self.arrive(tip, before=self.tip)
        self.departures = []

    async def command(self):
        script = "; ".join(self.script() for _ in range(self.random.randint(1, 3)))
        self.log.append(script)
        self.counts["commands"] += 1
        async with self.chat.command(script) as start:
            with start(["sh", "-c", script], env=ENVIRONMENT) as process:
                if self.random.random() < 0.3:
                    await self.others_write()
                process.wait()

    async def others_write(self):
        user, second = next(self.words), next(self.words)
        self.others = {"users": f"{user}\n".encode(), "theirs": f"{second}\n".encode()}
        (self.site.folder / "users").write_bytes(self.others["users"])
        await self.second.turn(f"echo {second} > theirs")

    async def edit(self):
        path = self.site.folder / self.random.choice("ab")
        if (
            not path.is_dir()
            and not path.is_symlink()
            and (not path.exists() or os.access(path, 2))
        ):
            self.log.append(f"a tool writes {path.name}")
            await self.chat.write(path.name, f"{next(self.words)}\n".encode())

    async def rename(self):
        """Journaled as a rename whatever it is, as a large file is, or as an exchange."""
        paths = [self.site.folder / name for name in self.random.sample("abdg", 2)]
        if os.path.lexists(paths[0]):
            step = Rename(
                source=str(paths[0]), path=str(paths[1]), exchange=os.path.lexists(paths[1])
            )
            self.log.append(step)
            spare = paths[0].rename(self.site.folder / "spare")
            if step.exchange:
                paths[1].rename(paths[0])
            spare.rename(paths[1])
            workspace = str(self.site.folder)
            self.chat.journal.append(
                FileChanges(workspace=workspace, call="", changes=(step,), by="command")
            )

    def arrive(self, tip, before):
        self.before[tip], self.photos[tip], self.tip = before, self.photo(), tip
        self.log.append(f"now at {list(self.photos).index(tip)}")

    async def move(self, to, **more):
        """The preview, or None if it refused."""
        self.log.append((to, more))
        photo, tip = self.last_photo, self.chat.journal.tip
        try:
            made = await self.chat.move(to, **more)
        except Refused as refusal:
            self.log.append(refusal.text)
            self.counts[f"{to} refused"] += 1
            self.expect(photo)
            assert self.chat.journal.tip == tip
            return None
        self.counts[to] += 1
        if named := {one.name for one in made.files if one.group == "unsaved"} - self.named:
            self.counts["named as left outside"] += 1
            self.named |= named
            for one in self.photos.values():
                self.without_named(one)
        self.log += [*made.caveats, *(line for line in made.files if line.action == "leave")]
        assert self.uses_git or not made.caveats
        return made

    async def go(self, tip, to, **more):
        """With nobody else in the way, there is no reason to refuse."""
        self.log.append(f"going to {list(self.photos).index(tip)}")
        assert await self.move(to, **more)
        self.expect(self.photos[tip])
        self.tip = tip
        if self.chat.journal.tip != tip:  # undoing a revert leads to the record of its restore
            last = self.chat.journal.entries[-1]
            assert (last.body.type, last.parent) == ("restore", tip)
            self.prompts |= {last.id: self.prompts[tip]} if tip in self.prompts else {}
            self.arrive(last.id, before=self.before[tip])

    async def undo(self):
        if self.tip is not None:
            self.departures.append(self.tip)
            await self.go(self.before[self.tip], "undo")

    async def redo(self):
        if self.departures:
            await self.go(self.departures.pop(), "redo")

    async def jump(self):
        here = self.tip
        target = self.random.choice([tip for tip in self.photos if tip != here])
        scope = self.random.choice(["both", "both", "files", "conversation"])
        if scope == "both":
            self.departures.append(here)
            await self.go(target, "tip", entry=target or "")
        elif scope == "conversation":
            assert await self.move("tip", entry=target or "", scope=scope)
            self.expect(self.photos[here])
            await self.go(here, "redo")
        elif self.photos[target] != self.photos[here] and here is not None:
            assert await self.move("tip", entry=target or "", scope=scope)
            self.expect(self.photos[target])
            self.arrive(self.chat.journal.tip, before=self.before[here])
            self.departures.append(here)

    async def revert(self):
        branch, tip = [], self.tip
        while tip is not None:
            branch.append(tip)
            tip = self.before[tip]
        if not (turns := [tip for tip in branch if tip in self.prompts]):
            return
        turn, here = self.random.choice(turns), self.tip
        old, new, now = (self.photos[one] for one in (self.before[turn], turn, here))
        self.log.append(f"reverting {list(self.photos).index(turn)}")
        if not await self.move("revert", entry=self.prompts[turn]):
            return
        found = self.photo()
        if turn == here:
            assert found | {".git": None} == old | {".git": None}
        made, removed = words(new) - words(old), words(old) - words(new)
        assert words(now) - made <= words(found) <= (words(now) - made) | removed
        if self.random.random() < 0.5:
            await self.go(here, "redo")
        else:
            self.arrive(self.chat.journal.tip, before=here)
            self.departures.append(here)

    async def meddle(self):
        """The user writes anywhere. An undo keeps that, or refuses until it is forced."""
        here, path = self.tip, self.site.folder / self.random.choice(NAMES)
        if here is None or path.is_dir() or path.is_symlink() or not path.parent.is_dir():
            return
        self.log.append(f"the user appends to {path.relative_to(self.site.folder)}")
        self.site.sh(f"echo mine >> '{path}'")
        meddled = self.photo()
        if b"mine" not in words(meddled):
            return
        if made := await self.move("undo"):
            found = self.photo()
            assert b"mine" in words(found)
            rebuilt = {line.name for line in made.files if line.disposable} & {"x.log"}
            for name, one in self.photos[self.before[here]].items():
                if name in rebuilt:
                    assert found[name] == meddled[name]
                    continue
                mode, data = found[name]
                kept = data.removesuffix(b"mine\n") if isinstance(data, bytes) else data
                assert name == ".git" or (mode, kept) == one, name
        else:
            assert await self.move("undo", force=True)
        assert await self.move("redo")
        self.expect(meddled)
