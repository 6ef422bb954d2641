"""Real model servers, each started on a port and in a folder of its own."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from reprise.actors.local.server import TOOLS_TEMPLATE
from tests.support.ports import free_port
from tests.support.product import wait_for

KEY = "a-key-for-the-tests"
WINDOW = 2048
NAME = "small"

# Ollama refuses tools unless the model's template has them. On /v1 it overrides the temperature,
# so top_k is what makes it repeatable. Threads that wait for each other crawl on a busy machine.
_MODELFILE = '''\
FROM %s
PARAMETER num_ctx %d
PARAMETER top_k 1
PARAMETER num_thread 1
PARAMETER stop <|im_end|>
TEMPLATE """<|im_start|>system
{{ .System }}{{ if .Tools }}
<tools>{{ json .Tools }}</tools>{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
'''


def find(program):
    return shutil.which(program) or pytest.fail(f"{program} is not on PATH", pytrace=False)


@contextmanager
def llama_server(model, folder):
    port = free_port()
    command = [find("llama-server"), "--model", model, "--alias", NAME, "--api-key", KEY]
    command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", WINDOW, "--parallel", 1]
    command += ["--jinja", "--chat-template-file", TOOLS_TEMPLATE, "--temp", 0, "--threads", 1]
    with _running(command, folder, {}, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def ollama(model, folder):
    host = f"127.0.0.1:{free_port()}"
    variables = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(_MODELFILE % (model, WINDOW))
    with _running([find("ollama"), "serve"], folder, variables, f"http://{host}/") as environment:
        create = [find("ollama"), "create", NAME]
        done = subprocess.run(create, cwd=folder, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        yield f"http://{host}/v1"


@contextmanager
def _running(command, folder, variables, health):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(
            list(map(str, command)), env=environment, stdout=log, stderr=log, start_new_session=True
        )

    def is_up():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(httpx.HTTPError):
            return httpx.get(health, trust_env=False, verify=False).status_code == 200
        return False

    try:
        wait_for(is_up, "the server's start")
        yield environment
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # ollama runs its model in a child
        server.wait()
