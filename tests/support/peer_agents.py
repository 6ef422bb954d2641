"""Reprise and two other coding agents, each set up to talk to the scripted model and no other."""

import json
import shutil
import subprocess
import time
import uuid

from tests.support.product import Product
from tests.support.script import call
from tests.support.sessions import add_long_session, exchange

WINDOW = 1_000_000


class PeerAgent(Product):
    """Its processes are found by the scratch `REPRISE_HOME` that they all inherit."""

    name = ""
    without_approvals = ()  # the flags that let it run a command unasked

    def __init__(self, root, model, window=WINDOW):
        super().__init__(root, model)
        self.window = window
        subprocess.run(["git", "init", "-q"], cwd=self.folder, check=True)
        self.set_up()

    def take_back(self, written):
        """Remove the files that the last turn's commands made."""
        for path in written:
            path.unlink()

    def _install(self, program):
        self.command = shutil.which(program)
        assert self.command, f"{program} is not on PATH; `tox -e peers` installs it"

    def _write(self, path, content):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


class Reprise(PeerAgent):
    name = "Reprise"
    without_approvals = ("--yolo",)

    def set_up(self):
        self.environment["REPRISE_CONTEXT_WINDOW"] = str(self.window)
        del self.environment["REPRISE_RECALL_AUTO"]  # it is on by default

    def once(self, prompt):
        return ("-p", prompt)

    def read(self, path):
        return call("read_file", path=path)

    def execute(self, command):
        return call("execute", command=command)

    def take_back(self, written):
        """By undo, which shows that the commands were traced."""
        self.run("sessions", "undo", self.sessions()[0]["id"], "--yes")

    def save_session(self, messages):
        """The arguments that continue it."""
        return ("--session", add_long_session(self, messages))


class Pi(PeerAgent):
    name = "pi"

    def set_up(self):
        self._install("pi")
        self.environment |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        provider = {"baseUrl": self.model.url, "api": "openai-completions", "apiKey": "x"}
        provider["models"] = [{"id": "scripted", "contextWindow": self.window}]
        self._write(".pi/agent/models.json", {"providers": {"test": provider}})
        chosen = {"defaultProvider": "test", "defaultModel": "scripted"}
        self._write(".pi/agent/settings.json", {**chosen, "enableInstallTelemetry": False})

    def once(self, prompt):
        return ("-p", prompt)

    def read(self, path):
        return call("read", path=path)

    def execute(self, command):
        return call("bash", command=command)

    def save_session(self, messages):
        stamp = {"timestamp": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())}
        id = str(uuid.uuid4())
        records = [{"type": "session", "version": 3, "id": id, "cwd": str(self.folder), **stamp}]
        nothing = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
        answered = {"api": "openai-completions", "provider": "test", "model": "scripted"}
        answered |= {"stopReason": "stop", "usage": {**nothing, "cost": {**nothing, "total": 0}}}

        def add(**fields):
            n = len(records) - 1
            link = {"id": f"{n:08x}", "parentId": f"{n - 1:08x}" if n else None}
            records.append({**link, **stamp, **fields})

        for n in range(messages):
            who = {"role": "assistant", **answered} if n % 2 else {"role": "user"}
            content = [{"type": "text", "text": exchange(n)}]
            add(type="message", message={**who, "content": content, "timestamp": 0})
        kept = {"firstKeptEntryId": f"{messages - 4:08x}", "tokensBefore": 0}
        add(type="compaction", summary="Many steps were explained.", **kept)
        self._write(f"{id}.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        return ("--session", str(self.root / f"{id}.jsonl"))


_CODEX_OFF = (
    "daemon_updates in_app_updates api_key_model_discovery model_catalog_lookup plugins "
    "remote_plugin apps"
)


class Codex(PeerAgent):
    name = "Codex"

    def set_up(self):
        self._install("codex")
        (self.root / "tmp").mkdir()  # it refuses a home that is inside the temporary folder
        self.environment["TMPDIR"] = str(self.root / "tmp")
        settings = f"""
            model = "scripted"
            model_provider = "test"
            model_context_window = {self.window}
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            web_search = "disabled"
            analytics.enabled = false
            feedback.enabled = false
            otel.metrics_exporter = "none"
            projects."{self.folder}".trust_level = "trusted"
            [model_providers.test]
            name = "test"
            base_url = "{self.model.url}"
            wire_api = "responses"
            [features]
        """
        self._write(
            ".codex/config.toml",
            settings + "".join(f"{feature} = false\n" for feature in _CODEX_OFF.split()),
        )
        self._write(
            ".codex/app-server-daemon/settings.json", {"updater": {"autoUpdateEnabled": False}}
        )

    def once(self, prompt):
        return ("exec", prompt)

    def read(self, path):
        return self.execute(f"cat {path}")

    def execute(self, command):
        return call("exec_command", cmd=command)
