"""`reprise -p` while `reprise serve` runs, compared with the same command started cold."""

import os
import pty
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from reprise.actors.settings.paths import Home
from reprise.ui.cli.warm import caller, client
from tests.support.model_server import ModelServer
from tests.support.product import Product, is_running, wait_for
from tests.support.script import Reply, call

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(not caller.can_serve(), reason="this process could serve nobody"),
]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")

NO_SUCH_FLAG = ("-p", "--no-such-flag")  # the quickest command that is offered to a server


def serve(reprise, **more):
    name = reprise.run("serve", **more).stdout.strip()
    wait_for((reprise.home / "run" / client.SOCKET_NAME).exists)
    return name


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    model = ModelServer()
    product = Product(tmp_path_factory.mktemp("warm"), model)
    serve(product, env={"OF_THE_SERVER": "1", "OPENAI_API_KEY": "key-of-the-server", "TZ": "A-3"})
    yield product
    log = product.log()
    product.close()
    model.close()
    assert "Traceback" not in log, log


@pytest.fixture
def served(shared):
    shared.model.script.clear()
    shared.model.requests.clear()
    yield shared
    wait_for(lambda: not shared.processes("monitor") and len(shared.processes("super")) == 1)


def start_after(reprise, code, *arguments, **more):
    """Start the command in a process that has first run some Python."""
    prelude = "import ctypes, os, resource, signal, sys; libc = ctypes.CDLL(None)"
    program = f"{prelude}\n{code}\nos.execv(sys.argv[1], sys.argv[1:])"
    command, reprise.command = reprise.command, reprise.python
    try:
        return reprise.start("-c", program, command, *arguments, **more)
    finally:
        reprise.command = command


@contextmanager
def answering(reprise, code="", **more):
    """Yields a script's process and its warm run, if it has one, in the middle of the answer."""
    hold, asked = threading.Event(), len(reprise.model.requests)
    reprise.model.say(Reply("The answer.", hold=hold))
    script = start_after(reprise, code, "-p", "Go", **more)
    wait_for(lambda: len(reprise.model.requests) > asked)
    runs = [run for monitor in reprise.processes("monitor") for run in monitor.children()]
    try:
        yield script, runs[0] if runs else None
    finally:
        hold.set()
    assert len(reprise.model.requests) == asked + 1


def is_warm(reprise, **more):
    with answering(reprise, **more) as (script, run):
        pass
    assert reprise.finish(script).stdout == "The answer.\n"
    return run is not None


COLD = {"MALLOC_TOP_PAD_": "131072"}  # the default, but a fork cannot take it on

UNUSUAL_CALLER = """
os.umask(0o027); os.nice(3); os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
resource.setrlimit(resource.RLIMIT_NOFILE, (700, 900))
open("/proc/self/oom_score_adj", "w").write("321")
signal.signal(signal.SIGHUP, signal.SIG_IGN); signal.signal(signal.SIGUSR1, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
"""
DESCRIBE = """
pwd; umask; nice; ulimit -Sn; ulimit -Hn; cat /proc/self/oom_score_adj; stat -c %a made; rm made
grep -E '^(SigIgn|SigBlk|Cpus_allowed):' /proc/self/status; ls /proc/self/fd
env | grep -vE '^(MALLOC_|REPRISE_(OWNER|SESSION))' | sort
"""


def test_a_warm_run_has_the_state_of_its_caller_and_nothing_of_the_server(served):
    folder = served.folder / "inner"
    folder.mkdir()
    served.run(*NO_SUCH_FLAG, env={"OF_ANOTHER_RUN": "1"}, status=2)

    def observe(env):
        warm = []

        def answer(seen):
            warm.append(bool(served.processes("monitor")))
            return "Gesehen: ü"

        write = call("write_file", path="made", content="text")
        served.model.say(write, call("execute", command=DESCRIBE), answer)
        flags = ("-p", "Look", "--allow", "execute", "--allow", "edit", "--no-sandbox")
        env = {**env, "TZ": "B+11", "LANG": None, "LC_ALL": "C", "ODD": "a=b\n\udcff"}
        script = start_after(
            served, UNUSUAL_CALLER, *flags, cwd=folder, env=env, stdin=subprocess.PIPE
        )
        done, seen = served.finish(script, "piped ü"), served.model.requests[-1]
        return warm, (done.returncode, done.stdout, seen.system, seen.results)

    (was_warm, warm), (was_cold_warm, cold) = observe({}), observe(COLD)
    assert (was_warm, was_cold_warm) == ([True], [False])
    assert warm == cold
    assert warm[:2] == (0, "Gesehen: ü\n")
    report = warm[3][1]
    assert f"{folder}\n0027\n" in report and "\n700\n900\n321\n640\n" in report
    assert "OF_THE_SERVER" not in report and "OF_ANOTHER_RUN" not in report


def test_the_server_holds_no_key_and_the_script_hides_its_own(served):
    (server,) = served.processes("warm")
    assert server.environ().keys() == {"HOME", "REPRISE_HOME"}
    with answering(served, env={"PYTHONPATH": "/nowhere"}) as (script, run):
        for pid in (script.pid, run.pid, run.ppid()):  # the files of an undumpable one are root's
            wait_for(lambda pid=pid: os.stat(f"/proc/{pid}/environ").st_uid == 0)
    assert served.finish(script).returncode == 0


def test_further_descriptors_keep_their_numbers(served):
    served.model.say('{"a": 1}')
    schema = '{"type": "object"}'
    line = f"reprise -p Go --output-schema <(echo '{schema}') 3</dev/null 5</dev/null 2>&1 >out"
    before = served.log()
    assert served.run_outside("bash", "-c", line).returncode == 0
    assert (served.folder / "out").read_text().replace(" ", "") == '{"a":1}\n'
    assert served.log() == before


def test_a_silent_server_gets_no_descriptor_and_the_prompt_runs_once(reprise, model):
    (reprise.home / "run").mkdir(parents=True)
    program = f"""
import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind({client.SOCKET_NAME!r}); listener.listen(); print(flush=True); sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=reprise.home / "run", **pipes) as it:
        it.stdout.readline()
        assert reprise.run("-p", "Go", input="piped").stdout == "ok\n"  # so its pipes have closed
    assert [seen.last.endswith("piped\n\nGo") for seen in model.requests] == [True]


def test_a_reader_that_has_left_fails_the_run_quietly(served):
    with answering(served) as (script, run):
        script.stdout.close()
    assert run and script.wait() == 1 and script.stderr.read() == b""


@pytest.mark.parametrize(
    ("number", "status"),
    [
        *((one, 130) for one in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)),
        *((one, -one) for one in (signal.SIGQUIT, signal.SIGKILL)),
    ],
)
def test_a_signal_ends_a_warm_run_as_it_ends_a_cold_one(served, number, status):
    def outcome(env):
        defaults = "signal.signal(signal.SIGQUIT, signal.SIG_DFL)"
        with answering(served, defaults, env=env) as (script, run):
            script.send_signal(number)
            done = served.finish(script)
            wait_for(lambda: len(served.processes("super")) == 1)
        said = re.sub(r"--session \S+", "", done.stderr)
        return bool(run), done.returncode, done.stdout, said, served.entries()[-1]["type"]

    warm = outcome({})
    assert warm[:2] == (True, status)
    if number in (signal.SIGINT, signal.SIGKILL):
        assert outcome(COLD) == (False, *warm[1:])


def test_a_hangup_is_ignored_under_nohup(served):
    with answering(served, "signal.signal(signal.SIGHUP, signal.SIG_IGN)") as (script, run):
        script.send_signal(signal.SIGHUP)
    assert run and served.finish(script).returncode == 0


@pytest.mark.parametrize(("victim", "number"), [("run", signal.SIGUSR1), ("monitor", 9)])
def test_the_script_dies_of_what_killed_its_run_and_does_not_try_again(served, victim, number):
    with answering(served) as (script, run):
        (run if victim == "run" else run.parent()).send_signal(number)
        assert served.finish(script).returncode == -number
        wait_for(lambda: not is_running(run.pid))


def test_at_a_terminal_it_is_warm_and_stops_and_continues_with_its_job(served):
    master, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with answering(served, process_group=0, **streams) as (script, run):
        both = (psutil.Process(script.pid), run)
        for _ in range(2):
            script.send_signal(signal.SIGTSTP)
            wait_for(lambda: all(one.status() == "stopped" for one in both))
            script.send_signal(signal.SIGCONT)
            wait_for(lambda: all(one.status() != "stopped" for one in both))
    assert script.wait() == 0 and b"The answer.\r\n" in os.read(master, 1000)
    os.close(master)
    os.close(terminal)


LANDLOCK = """
handled = ctypes.c_uint64(1 << 11)  # it may make no block device
ruleset = libc.syscall(444, ctypes.byref(handled), ctypes.c_size_t(8), 0)
if ruleset < 0: sys.exit(77)
assert libc.syscall(446, ruleset, 0) == 0
"""
NEW_KEYRING = """
if libc.syscall({"x86_64": 250, "aarch64": 219}[os.uname().machine], 1, None) < 0: sys.exit(77)
"""
SECCOMP = """
from reprise.actors.runtime import bpf
from reprise.actors.tracing import seccomp
seccomp.install(bpf.assemble(bpf.ALLOW))
"""


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("libc.prctl(38, 1, 0, 0, 0)", "NoNewPrivs"),
        pytest.param(SECCOMP, "Seccomp", id="seccomp"),
        pytest.param(LANDLOCK, "may look into the server", marks=as_root, id="landlock"),
        pytest.param("assert libc.unshare(0x40000000) == 0", "ns/net", marks=as_root),
        pytest.param("assert libc.unshare(0x00020000) == 0", "ns/mnt", marks=as_root),
        pytest.param("os.setgroups([12345])", "Groups", marks=as_root),
        pytest.param("os.setgid(12345)", "Gid", marks=as_root),
        pytest.param("libc.prctl(24, 13, 0, 0, 0)", "CapBnd", marks=as_root),
        ("os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))", "scheduling"),
        ("os.environ['REPRISE_OWNER'] = 'a/b'", "a command of another session"),
        ("os.environ['LD_BIND_NOW'] = '1'", "`reprise serve` in LD_BIND_NOW\n"),
        ("os.environ['HOME'] += '/other'", "`reprise serve` in HOME\n"),
        pytest.param(NEW_KEYRING, "another session keyring", id="keyring"),
        ("os.close(0)", "streams is closed"),
        ("sys.argv.append('--worktree')", "controlling terminal"),
        ("sys.argv.insert(2, 'ps')", "not print mode"),
    ],
)
def test_a_caller_that_is_confined_or_unlike_the_server_starts_cold(served, code, why):
    before = len(served.log())
    done = served.finish(start_after(served, code, *NO_SUCH_FLAG))
    if done.returncode == 77:
        pytest.skip("this kernel lacks the feature")
    assert done.returncode == 2 and done.stderr.count("--no-such-flag") == 1
    wait_for(lambda: why in served.log()[before:], patience_s=10)


def test_a_traced_command_is_not_served_even_without_its_mark(served):
    command = f"env -u REPRISE_OWNER {served.command} -p --version"
    served.model.say(call("execute", command=command), "Done.")
    before = len(served.log())
    served.run("-p", "Go", "--allow", "execute", "--no-sandbox")
    assert "reprise 0." in served.model.requests[-1].results[0]
    assert "Seccomp" in served.log()[before:]


@pytest.mark.long
def test_warm_starts_outlast_crashes_and_a_script_outlasts_the_server(reprise):
    serve(reprise)
    (server,) = reprise.processes("warm")
    server.suspend()
    assert not is_warm(reprise)
    server.kill()
    wait_for(lambda: reprise.processes("keeper") and len(reprise.processes("super")) == 1)
    (supervisor,) = reprise.processes("super")
    supervisor.kill()
    wait_for(lambda: is_warm(reprise))
    wait_for(lambda: len(reprise.processes("super")) == 1)
    (successor,) = reprise.processes("super")
    with answering(reprise) as (script, run):
        reprise.run("stop", str(successor.pid))
        wait_for(lambda: not (reprise.processes("warm") or reprise.processes("starter")))
    assert run and reprise.finish(script).stdout == "The answer.\n"
    wait_for(lambda: not reprise.processes())
    assert not any((reprise.home / "run").iterdir())


def test_changed_code_and_another_installation_are_never_served(reprise):
    other = reprise.command
    packages = reprise.own_installation()
    serve(reprise)
    own, reprise.command = reprise.command, other
    reprise.run(*NO_SUCH_FLAG, status=2)
    assert "another installation" in reprise.log()
    reprise.command = own
    (packages / "startup.py").write_text("import os; os.environ['EDITED'] = '1'")
    assert not is_warm(reprise)
    wait_for(lambda: is_warm(reprise))


AUDIT = """
import os, sys, tempfile
names = set()
class Watched(type(os.environ)):
    def __getitem__(self, name):
        names.add(name)
        return super().__getitem__(name)
os.environ.__class__ = Watched
from reprise.ui.cli.warm import preload
preload.load()
assert tempfile.tempdir is None and len(os.listdir("/proc/self/task")) == 1
print(*names)
"""


def test_loading_reads_no_variable_that_a_caller_may_change(reprise, monkeypatch):
    done = reprise.run_outside(sys.executable, "-E", "-P", "-c", AUDIT)
    assert done.returncode == 0, done.stderr
    names = {name for name in done.stdout.split() if not name.startswith(("PYTHON", "_PYTHON"))}
    monkeypatch.setattr(os, "environ", dict.fromkeys(names, ""))
    assert names and names <= client.start_variables().keys()


@pytest.mark.parametrize("given", [{}, {"XDG_DATA_HOME": "/a/b"}, {"REPRISE_HOME": "~/data"}])
def test_the_client_looks_in_the_data_folder(monkeypatch, tmp_path, given):
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    for name, value in {"HOME": str(tmp_path), **given}.items():
        monkeypatch.setenv(name, value)
    assert Path(client.runs_folder()).resolve() == Home.find().runs
