"""The installed command, in a world of its own: a scratch data folder, workspace and model."""

import json
import os
import signal
import site
import sqlite3
import subprocess
import sys
import time
import venv
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from reprise.supervisor.leases.succession import Succession
from tests.support.process_marks import belongs_to, mark_children

COMMAND = str(Path(sys.executable).with_name("reprise"))
PATIENCE_S = 60


def wait_for(condition, what="the condition", patience_s=PATIENCE_S):
    """A slow condition, such as one that starts a process, is asked less often."""
    deadline = time.monotonic() + patience_s
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        assert began < deadline, f"{what} never came true"
        time.sleep(min(0.02 + time.monotonic() - began, 0.5))


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _is_awake(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    return False


def _signal_each(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Product:
    command = COMMAND
    python = sys.executable
    preloader = None  # if set, it starts the supervisors of `gateway.terminal`

    def __init__(self, root, model):
        self.root = Path(root).resolve()
        self.home = self.root / "data"
        self.folder = self.root / "work"
        self.folder.mkdir(parents=True)
        self.model = model
        # Built from nothing, so that no key, endpoint or proxy of the machine's gets in.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root),
            "LANG": "C.UTF-8",
            "REPRISE_HOME": str(self.home),
            "REPRISE_BASE_URL": model.url,
            "REPRISE_MODEL": "scripted",
            "REPRISE_RECALL_AUTO": "0",  # or, with the extra installed, it would fetch its model
        }
        self._started = []
        mark_children(self.home)

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(text)

    def own_installation(self, startup=""):
        """Run the product from a virtual environment of this test's, which sees all that is
        installed here. Returns its site-packages, whose modules come first. `startup` is Python
        code that each of its interpreters runs."""
        folder = self.root / "installation"
        venv.create(folder, symlinks=True)
        packages = next(folder.glob("lib/python*/site-packages"))
        inherited = "; ".join(f"site.addsitedir({one!r})" for one in site.getsitepackages())
        (packages / "inherited.pth").write_text(f"import site; {inherited}; import startup\n")
        (packages / "startup.py").write_text(startup)
        self.python, self.command = str(folder / "bin/python"), str(folder / "bin/reprise")
        script = "import sys\nfrom reprise.ui.cli.__main__ import start\nsys.exit(start())\n"
        Path(self.command).write_text(f"#!{self.python}\n{script}")
        os.chmod(self.command, 0o755)
        return packages

    def start(self, *arguments, cwd=None, env=None, **more):
        """A variable that is None in `env` is removed."""
        environment = {**self.environment, **(env or {})}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        mark_children(self.home)
        process = subprocess.Popen(
            [self.command, *arguments],
            cwd=cwd or self.folder,
            env={name: value for name, value in environment.items() if value is not None},
            **{**pipes, **more},
        )
        self._started.append(process)
        return process

    def finish(self, process, input=None):
        data = input.encode() if isinstance(input, str) else input
        out, err = process.communicate(data, timeout=PATIENCE_S * 2)
        done = subprocess.CompletedProcess(
            process.args, process.returncode, out.decode(), err.decode()
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run(self, *arguments, input=None, status=0, **more):
        if input is not None:
            more["stdin"] = subprocess.PIPE
        done = self.finish(self.start(*arguments, **more), input)
        assert done.returncode == status, f"{done.stdout}\n{done.stderr}\n{self.log()}"
        return done

    def run_outside(self, *command):
        """Another program, which finds `reprise` on its PATH."""
        path = f"{Path(self.command).parent}:{self.environment['PATH']}"
        return subprocess.run(
            command,
            cwd=self.folder,
            env={**self.environment, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S * 2,
        )

    def sessions(self, *arguments, **more):
        return json.loads(self.run("sessions", "list", "--json", *arguments, **more).stdout)

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.home / "reprise.sqlite", timeout=30)) as database:
            return database.execute(query, values).fetchall()

    def entries(self, kind=None):
        """The bodies of all saved entries, in the order in which they were written."""
        if not (self.home / "reprise.sqlite").exists():
            return []
        with suppress(sqlite3.OperationalError):  # the schema is not there yet
            bodies = [json.loads(body) for (body,) in self.sql("SELECT body FROM entries")]
            return [body for body in bodies if kind in (None, body["type"])]
        return []

    def log(self):
        path = self.home / "reprise.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def processes(self, kind=None):
        """Whatever runs with this scratch data folder in its environment, which only processes
        that this test started can have. `kind` narrows them: "super", "fork", "store", "job" or
        "conversation"."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if belongs_to(process, self.home) and (
                    kind is None or process.name() == f"reprise-{kind}"[:15]
                ):
                    found.append(process)
        return [process for process in found if process.pid != os.getpid()]

    @contextmanager
    def paused(self):
        """Stop every process meanwhile, so that the product sees several steps as one."""
        stopped = self.processes()
        _signal_each(stopped, signal.SIGSTOP)
        try:
            wait_for(lambda: not any(map(_is_awake, stopped)), "the pause")
            yield
        finally:
            _signal_each(stopped, signal.SIGCONT)

    def kill_all(self):
        """Every process at one instant, as a power cut would."""
        victims = self.processes()
        _signal_each(victims, signal.SIGSTOP)
        _signal_each(victims, signal.SIGKILL)
        wait_for(lambda: not any(is_running(process.pid) for process in victims))

    def close(self):
        while self.processes():
            self.kill_all()
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with suppress(OSError):
                    pipe.close()
        for pulse in self.home.glob("run/*/pulse"):
            with suppress(OSError, ValueError):
                Succession(json.loads(pulse.read_text())["socket"]).remove()
