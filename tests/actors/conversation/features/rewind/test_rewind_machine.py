"""Any run of turns and moves, against a model that simply photographs the workspace."""

import os
import shutil
import tempfile

import pytest
import trio
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from reprise.actors.runtime.errors import Refused
from tests.support.rewind_harness import RewindHarness

pytestmark = pytest.mark.thorough

NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/é f"])
# Of one length, so that only a timestamp tells two of them apart.
BYTES = st.sampled_from([b"one\r\n", b"two\n\n", b"\xe9\x00\xff\xfe.", b""])
SCRIPTS = st.one_of(
    st.builds("mkdir -p \"$(dirname '{0}')\"; echo {1} > '{0}'".format, NAMES, st.integers(0, 3)),
    st.builds("rm -rf '{}'".format, NAMES),
    st.builds("rm -rf '{0}'; mkdir -p '{0}'".format, NAMES),
    st.builds("rm -rf '{0}'; ln -s /nowhere '{0}'".format, NAMES),
    st.builds("ln -sfn /nowhere/{1} '{0}'".format, NAMES, st.integers(0, 1)),
    st.builds("chmod {} '{}'".format, st.sampled_from(["700", "755", "u+x,o-r"]), NAMES),
    st.builds("mv '{}' '{}'".format, NAMES, NAMES),
)
ACTS = st.lists(st.one_of(SCRIPTS, st.tuples(st.sampled_from("ab"), BYTES)), min_size=1, max_size=3)


class Rewinding(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.site = RewindHarness(tempfile.mkdtemp())
        self.site.sh("echo old > a; chmod 600 a; mkdir d; echo deep > d/a")
        self.own = {}  # the user's files, which no turn touches
        self.tip = None
        self.photos = {None: self.agents_files()}
        self.before_turn = {}  # for each tip, where an undo leads
        self.departures = []

    def teardown(self):
        self.site.database.close()
        shutil.rmtree(self.site.root)

    def agents_files(self):
        return {name: one for name, one in self.site.files().items() if name != "own"}

    def do(self, work):
        """In a conversation that is opened afresh, so nothing can depend on memory."""

        async def run():
            async with self.site.open() as chat:
                await work(chat)
                return chat.journal.tip

        return trio.run(run)

    def go(self, expected, **move):
        assert self.do(lambda chat: chat.move(**move)) == expected
        self.tip = expected

    @rule(acts=ACTS)
    def turn(self, acts):
        async def work(chat):
            chat.prompt()
            for act in acts:
                if isinstance(act, str):
                    await chat.run(act)
                elif not (path := self.site.folder / act[0]).is_dir() and not path.is_symlink():
                    await chat.write(*act)
            chat.answer()

        tip = self.do(work)
        self.before_turn[tip], self.photos[tip] = self.tip, self.agents_files()
        self.tip, self.departures = tip, []

    @rule(data=BYTES)
    def user_works(self, data):
        (self.site.folder / "own").write_bytes(data)
        self.own = {"own": self.site.files()["own"]}

    @precondition(lambda self: self.tip in self.before_turn)
    @rule()
    def undo(self):
        self.departures.append(self.tip)
        self.go(self.before_turn[self.tip], to="undo")

    @precondition(lambda self: self.departures)
    @rule()
    def redo(self):
        self.go(self.departures.pop(), to="redo")

    @precondition(lambda self: len(self.photos) > 1)
    @rule(data=st.data(), scope=st.sampled_from(["both", "both", "files", "conversation"]))
    def move(self, data, scope):
        others = [tip for tip in self.photos if tip != self.tip]
        target, here = others[data.draw(st.integers(0, len(others) - 1))], self.tip
        if scope == "both":
            self.departures.append(here)
            self.go(target, to="tip", entry=target or "")
        elif scope == "conversation":
            self.go(target, to="tip", entry=target or "", scope=scope)
            assert self.agents_files() == self.photos[here]
            self.go(here, to="redo")
        elif self.photos[target] != self.photos[here]:
            tip = self.do(lambda chat: chat.move("tip", entry=target or "", scope=scope))
            self.photos[tip], self.tip = self.photos[target], tip
            if here in self.before_turn:
                self.before_turn[tip] = self.before_turn[here]
            self.departures.append(here)

    def contested(self):
        if self.tip not in self.before_turn:
            return []
        then, now = self.photos[self.before_turn[self.tip]], self.photos[self.tip]
        files = (name for name, one in now.items() if isinstance(one[1], bytes))
        return sorted(name for name in files if then.get(name) != now[name])

    @precondition(lambda self: self.contested())
    @rule()
    def user_edits_what_the_turn_changed(self):
        name, here = self.contested()[0], self.tip
        path = self.site.folder / name
        old, times = path.read_bytes(), path.stat()
        path.write_bytes(b"user\n")
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        edited = self.site.files()

        async def refused(chat):
            with pytest.raises(Refused, match=f"{name} changed since"):
                await chat.move()

        assert self.do(refused) == here
        assert self.site.files() == edited
        self.go(self.before_turn[here], to="undo", force=True)
        self.files_follow_the_tip()
        self.go(here, to="redo")
        assert self.site.files() == edited
        path.write_bytes(old)

    @invariant()
    def files_follow_the_tip(self):
        assert self.site.files() == self.photos[self.tip] | self.own


TestRewinding = Rewinding.TestCase
TestRewinding.settings = settings(max_examples=20, stateful_step_count=16)
