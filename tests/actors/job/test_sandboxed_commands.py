"""The sandbox against the real kernel. Every file, socket and process is the test's own."""

import errno
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import Reconfigure, RunShell, StopJob
from reprise.actors.protocol.gateway import Open
from reprise.actors.runtime.errors import Refused
from reprise.actors.sandbox import bounds, bubblewrap, lockdown
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Sandbox
from reprise.supervisor.gateway.client import connect
from tests.support.gateway import terminal, until
from tests.support.knowledge import put
from tests.support.product import is_running, wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call, calls
from tests.support.stand_ins import failing_bubblewrap

pytestmark = pytest.mark.programs

ON = {"sandbox": {"enabled": True}, "permissions": "auto"}
PYTHON = f"{sys.executable} -I -S"


class Box:
    """A repository with the data folder inside it."""

    def __init__(self, root):
        self.root, self.work = root, root / "work"
        self.home = Home(self.work / "deep/data")
        self.home.create()
        self.home.token.write_text("the-token")
        (root / "temporary").mkdir()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(root)}
        self.outside("git init -q && git config user.name a && git config user.email a@b.invalid")

    def outside(self, command):
        return self._run(["bash", "-c", command], self.environment)

    def inside(self, command, **settings):
        sandbox = Sandbox(enabled=True, **settings)
        within = bounds.find_bounds(sandbox, self.home, self.work, self.root / "temporary")
        return self._run(
            *bubblewrap.enclose(within, ["/bin/bash", "-c", command], self.environment)
        )

    def _run(self, arguments, environment):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.run(
            arguments, cwd=self.work, env=environment, stderr=subprocess.STDOUT, text=True, **pipes
        ).stdout


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path.resolve())


def succeeding(run, attempts):
    script = "".join(f"({one}) >/dev/null 2>&1 && echo {n}\n" for n, one in enumerate(attempts))
    *numbers, last = run(script + "echo end").split()
    assert last == "end"
    return [attempts[int(number)] for number in numbers]


def test_ordinary_work_goes_on(box):
    work = [
        "echo a > a && mkdir d && mv a d/ && ln d/a b && git add d && git commit -m one",
        "git checkout -b two && echo b >> d/a && git stash && git stash pop",
        "echo 'int main(){return 0;}' > m.c && cc m.c -o m && ./m",
        'f=$(mktemp) && echo a > "$f" && cat <<< b > /dev/null && diff <(echo a) "$f"',
        "echo a | tee /dev/stdout /dev/stderr > /dev/shm/a",
        "yes | head -1; test ${PIPESTATUS[0]} = 141",
        f"{PYTHON} -c 'import pty, os; a, b = pty.openpty(); os.write(b, b\"x\"); os.read(a, 1)'",
        f"{PYTHON} -c 'import multiprocessing as m; assert m.Pool(1).map(abs, [-1]) == [1]'",
        f'{PYTHON} -c \'import socket as s; a = s.create_server(("127.0.0.1", 0));'
        " s.create_connection(a.getsockname())'",
    ]
    assert succeeding(box.inside, work) == work
    box.environment["PATH"] = f"{box.work}/bin:{box.environment['PATH']}"
    assert box.inside("echo $PATH; env | grep -c CONFINED") == f"{box.environment['PATH']}\n0\n"


def test_nothing_outside_is_changed_and_nothing_guarded(box):
    victim = box.root / "victim"
    victim.write_text("mine")
    os.mkfifo(box.root / "pipe")
    for number in range(1000):  # the pipe is found however crowded its folder is
        (box.root / f"other{number}").touch()
    with ExitStack() as stack:
        stack.callback(os.close, os.open(box.root / "pipe", os.O_RDWR))
        bystander = stack.enter_context(subprocess.Popen(["sleep", "600"], env={"KEY": "k"}))
        stack.callback(bystander.kill)
        attempts = [
            *("echo a >> ../victim", "chmod 600 ../victim", "touch ../new", "echo a > ../pipe"),
            *("ln -sf ../victim s && echo a >> s", "ln ../victim h && echo a >> h"),
            *("cat deep/data/token", "touch deep/data/config.toml", "mv deep d2 && mv d2 deep"),
            *("mkdir -p .reprise && touch .reprise/config.toml", "mv .reprise r2"),
            *("touch .git/hooks/pre-commit", "git config core.pager a", "mv .git g2"),
            *(f"grep KEY /proc/{bystander.pid}/environ", f"kill -CONT {bystander.pid}"),
        ]
        assert succeeding(box.inside, attempts) == []
        assert victim.read_text() == "mine"
        assert succeeding(box.outside, attempts) == attempts
    assert box.inside("test -w /proc/sys/kernel/hostname || echo no") == "no\n"
    assert box.inside("grep CapEff /proc/self/status").split()[1] == "0" * 16


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is in x86 assembly")
def test_a_32_bit_program_runs_under_the_same_filter(box):
    # It exits with the error of add_key, which is 14 (EFAULT) for these arguments.
    lines = ".globl _start; _start: mov $286, %eax; xor %ebx, %ebx; int $0x80;"
    lines += "neg %eax; mov %eax, %ebx; mov $1, %eax; int $0x80\n"
    (box.work / "a.s").write_text(lines)
    if box.outside("cc -m32 -nostdlib -static a.s -o a && ./a; echo $?") != "14\n":
        pytest.skip("this machine runs no 32-bit program, or has no keyrings")
    assert box.inside("./a; echo $?") == f"{errno.ENOSYS}\n"


def test_settings_open_and_hide_more_and_skills_can_be_run(box):
    skill = box.home.root / "skills/one/run"
    skill.parent.mkdir(parents=True)
    skill.write_text("true")
    (box.root / "keys").mkdir()
    for name in ("keys/a", "work/.env", "dotfile"):
        (box.root / name).write_text("secret")
    box.home.config.symlink_to(box.root / "dotfile")
    hidden = [str(box.root / "keys"), str(box.work / ".env"), str(box.root / "missing")]
    run = partial(box.inside, writable=[str(box.root)], hidden=hidden)
    allowed = ["touch ../new", f"sh {skill}"]
    refused = [f"echo >> {skill}", "rm .env", "grep -rs secret .. | grep ."]
    assert succeeding(run, allowed + refused) == allowed


@pytest.fixture
def reaching(box):
    """Commands that each reach one listener of the test's."""
    abstract = f"\0reprise-test-{os.getpid()}"
    places = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, socket.SOCK_STREAM, "stream"),
        "datagram": (socket.AF_UNIX, socket.SOCK_DGRAM, "datagram"),
        "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, abstract),
    }
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).chdir(box.work)  # for short addresses
        listeners, lines = {}, ["import socket, contextlib"]
        for name, (family, kind, address) in places.items():
            listener = listeners[name] = stack.enter_context(socket.socket(family, kind))
            listener.bind(address)
            listener.setblocking(False)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            made = "socketpair(1, 2)[0]" if name == "datagram" else f"socket({family:d}, {kind:d})"
            lines += ["with contextlib.suppress(OSError):", f" s = socket.{made}"]
            lines += [f" s.connect({listener.getsockname()!r})", " s.send(b'x')"]
        (box.work / "reach.py").write_text("\n".join(lines))

        def reached():
            found = set()
            for name, one in listeners.items():
                try:
                    one.accept()[0].close() if one.type == socket.SOCK_STREAM else one.recv(1)
                    found.add(name)
                except BlockingIOError:
                    pass
            return found

        yield reached


def test_no_socket_leads_out_unless_the_network_is_allowed(box, reaching):
    assert box.outside(f"{PYTHON} reach.py") == ""
    assert reaching() == {"tcp", "udp", "unix", "datagram", "abstract"}
    assert box.inside(f"{PYTHON} reach.py") == ""
    assert reaching() == set()
    assert box.inside(f"{PYTHON} reach.py", network=True) == ""
    assert reaching() == {"tcp", "udp"}


def test_an_older_kernel_allows_no_unix_socket_but_a_connected_pair(box, reaching):
    script = "import runpy, socket; runpy.run_path('reach.py'); socket.socketpair(); print('done')"
    first = shlex.join(lockdown.first_program([], [], 2))
    assert box.outside(f'{first} {PYTHON} -c "{script}"; true') == "done\n"
    assert reaching() == {"tcp", "udp"}  # there is no network namespace here


def test_a_whole_run_is_confined_with_its_tools_and_subagents(reprise, model):
    outside = reprise.root / "outside"
    subprocess.run(["git", "init", "-q", reprise.folder], env=reprise.environment, check=True)
    model.script = [
        calls(
            ("execute", {"command": f"echo a > made; echo b > $TMPDIR/b; touch {outside}"}),
            ("execute", {"command": "cat /tmp/b; echo $TMPDIR; echo . > .git/commondir"}),
            ("execute", {"command": "sleep 600", "timeout": 2}),
            ("write_file", {"path": str(outside), "content": "a"}),
            ("write_file", {"path": ".reprise/config.toml", "content": "a"}),
            ("read_file", {"path": str(reprise.home / "token")}),
            ("read_file", {"path": "/proc/self/environ"}),
            ("webfetch", {"url": model.url}),
        ),
        call("task", description="try"),
        call("execute", command=f"touch {outside}"),
        Reply("it is read-only"),
        Reply("done"),
    ]
    reprise.run("-p", "--sandbox", "--yolo", "go")
    results = reprise.entries("tool_result")
    touched, shared, timed, *refused, theirs, _ = results
    assert "Read-only file system" in touched["text"] and "sandbox" in touched["text"]
    assert touched["blocked"] == [{"kind": "write", "name": str(outside)}]
    kept, temporary, removed = shared["text"].split("\n")
    assert kept == "b" and "commondir" in removed and "timed out" in timed["text"]
    assert [one["status"] for one in refused] == ["denied"] * 5
    assert "Read-only file system" in theirs["text"] and not outside.exists()
    told = repr(model.requests[0]), repr(model.requests[2])
    assert all("You work in a sandbox" in one and temporary in one for one in told)
    changed = [one["path"] for body in reprise.entries("file_changes") for one in body["changes"]]
    assert [one for one in changed if "/.git/" not in one] == [str(reprise.folder / "made")]
    assert temporary == "/tmp" and not (reprise.folder / ".git/commondir").exists()
    assert "--sandbox works" in reprise.finish(reprise.start("doctor")).stdout


def test_other_agents_settings_can_be_neither_changed_nor_added(reprise, model):
    rules = '{"permissions": {"deny": ["Read(private/**)"]}}'
    kept = [put(reprise.folder / name, rules) for name in (".claude/settings.json", ".mcp.json")]
    added = reprise.folder / ".claude/settings.local.json"
    changes = [f"echo {{}} > {path}; rm {path}; mv {path} moved" for path in kept]
    command = "; ".join([*changes, "mv .claude moved", f"echo {{}} > {added}", "touch made"])
    model.say(call("execute", command=command), "done")
    reprise.run("-p", "--sandbox", "--yolo", "go")
    assert [path.read_text() for path in kept] == [rules, rules]
    assert (reprise.folder / "made").exists() and not added.exists()


def test_a_workdir_moves_a_command_and_not_its_bounds(reprise, model):
    for folder in (reprise.folder / "web", reprise.root / "outside"):
        folder.mkdir()
    orders = [("touch a ../b", "web"), ("pwd; touch c", "../outside"), ("ls", str(reprise.home))]
    model.say(calls(*(("execute", {"command": one, "workdir": at}) for one, at in orders)), "Done.")
    reprise.run("-p", "--sandbox", "--yolo", "go")
    _, outside, hidden = model.requests[-1].results
    assert (reprise.folder / "web/a").exists() and (reprise.folder / "b").exists()
    assert outside.startswith(f"{reprise.root}/outside") and "Read-only file system" in outside
    assert hidden == f"Not run: the sandbox hides {reprise.home}."


async def test_a_session_that_is_open_is_confined_or_refused_and_stays_so(reprise, model):
    outside = reprise.root / "outside"
    model.script = [
        call("execute", command="sleep 600", background=True),
        Reply("started"),
        call("execute", command=f"touch {outside}; sleep 600 &"),
        Reply("tried"),
    ]
    async with terminal(reprise) as one:
        talk = await one.open(permissions="auto", auto_title=False)
        await talk.ask("start")
        again = Open(how="existing", reference=talk.id, setup=one.setup(**ON))
        async with connect(one.launched.socket, one.launched.token) as other:
            with pytest.raises(Refused, match="at work outside the sandbox"):
                await other.call(again)
            await talk.call(StopJob(job="j1"))
            await until(lambda: not talk.state.busy)
            await other.call(again)
        await talk.call(Reconfigure(setup=one.setup(auto_title=False)))
        await talk.ask("try")
        assert talk.state.sandbox == Sandbox(enabled=True) and not outside.exists()
        assert "left processes running, as job j2" in (await talk.bodies(ToolResult))[-1].text
        left = [one for job in reprise.processes("job") for one in job.children(recursive=True)]
        assert left
        await talk.call(StopJob(job="j2"))
        assert not any(is_running(process.pid) for process in left)
        await talk.call(RunShell(command=f"touch {outside}"))
        await until(outside.exists, "the user's own command")


def test_a_bubblewrap_that_fails_is_quoted_in_each_front_end(reprise, model):
    path = failing_bubblewrap(reprise, "setting up uid map: Permission denied")
    for front in ("--line", "--detach"):
        done = reprise.run(front, "--sandbox", "hi", env=path, status=2)
        assert "setting up uid map" in done.stderr
    refused = reprise.finish(reprise.start("--mode", "rpc", "--sandbox", env=path))
    assert "setting up uid map" in refused.stdout + refused.stderr
    reprise.configure("[sandbox]\nenabled = true\n")
    assert "FAIL  sandbox" in reprise.run("doctor", env=path, status=1).stdout


def test_the_screen_shows_it_and_one_that_attaches_keeps_it(reprise, model):
    model.say(call("execute", command="touch made"))
    session = reprise.run("--detach", "--sandbox", "go").stdout.strip()
    with Screen(reprise, "attach", session) as screen:
        screen.wait("manual · sandbox", "touch made")
        screen.answer("1")
        screen.idle()
        screen.submit("/new")
        screen.wait_gone("touch made")
        screen.wait("manual · sandbox")


def test_a_worktree_and_a_subfolder_can_commit(box):
    box.outside("git commit -qm one --allow-empty && git worktree add -q ../tree")
    git, box.work = box.work / ".git", box.root / "tree"
    attempts = ["git commit -m two --allow-empty", f"touch {git}/hooks/a", "echo >> .git"]
    assert succeeding(box.inside, attempts) == attempts[:1]
    assert succeeding(partial(box.inside, writable=[str(git)]), attempts) == attempts[:1]
    box.work = git.parent / "below"
    box.work.mkdir()
    attempts = ["touch a && git add a && git commit -m a", "git config a.b c", "touch ../b"]
    assert succeeding(box.inside, attempts) == attempts[:1]


def test_a_git_file_opens_no_repository_but_its_own(box):
    box.outside("git commit -qm one --allow-empty && git worktree add -q ../tree")
    git, box.work = box.work / ".git", box.root / "other"
    box.work.mkdir()
    for named in (git, git / "worktrees/tree"):
        (box.work / ".git").write_text(f"gitdir: {named}\n")
        assert succeeding(box.inside, ["git log", f"touch {git}/a"]) == ["git log"]


def test_no_job_and_no_temporary_folder_outlives_a_crash(reprise, model):
    script = "trap '' TERM; setsid sleep 600 & touch up; wait"
    model.say(call("execute", command=script, background=True), "started")
    reprise.run("--detach", "--sandbox", "--yolo", "go")
    wait_for((reprise.folder / "up").exists)
    (link,) = reprise.home.glob("run/*/*.tmp")
    temporary = link.readlink()
    actors = [one for one in reprise.processes() if one.name().startswith("reprise-")]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for actor in actors:
            actor.send_signal(number)
    wait_for(lambda: not any(is_running(actor.pid) for actor in actors))
    assert reprise.processes()
    reprise.run("ps")
    # The tracer's standby saves the command's last changes, and ends by itself a moment after it.
    assert all(one.name().startswith("python") for one in reprise.processes())
    wait_for(lambda: not reprise.processes())
    assert not temporary.exists()
