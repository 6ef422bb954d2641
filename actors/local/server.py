"""llama.cpp's server, on loopback and behind a key that only this actor hands out."""

import importlib.util
import os
import secrets
import shutil
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import trio

from reprise.actors.local.children import INSTALL_EXTRA, ChildProcess, ProcessLauncher
from reprise.actors.local.header import GgufHeader, read_header
from reprise.actors.local.status import PreparationStatus
from reprise.actors.runtime import ports
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.settings.endpoint import Endpoint

DEFAULT_WINDOW = 16_384  # its memory is taken at once: 2.4 GB for the default model
TOOLS_TEMPLATE = Path(__file__).with_name("tools.jinja")
_LOAD_TIMEOUT_S = 600
_POLL_S = 0.05


@dataclass(frozen=True)
class LlamaServer:
    endpoint: Endpoint
    child: ChildProcess
    mark: socket.socket  # keeps confined commands from its port


def find_program(environment: Mapping[str, str]) -> list[str]:
    if program := shutil.which("llama-server", path=environment.get("PATH")):
        return [os.path.abspath(program)]
    if importlib.util.find_spec("xllamacpp"):
        return python_command("reprise.actors.local.fallback_server")
    text = f"a local model needs llama.cpp: put llama-server on PATH, or {INSTALL_EXTRA}"
    raise Refused("usage", text)


def template_options(header: GgufHeader) -> list[str]:
    """A ChatML model whose own template drops the tools gets one that carries them. Such models
    are small, and stray from the form of a call unless they are sampled greedily."""
    if "tools" in header.chat_template or "<|im_start|>" not in header.chat_template:
        return []
    return ["--chat-template-file", str(TOOLS_TEMPLATE), "--temp", "0"]


async def start(
    launcher: ProcessLauncher, status: PreparationStatus, path: Path, name: str, window: int | None
) -> LlamaServer:
    """Returns once it answers. If that fails or is cancelled, nothing is left running."""
    status.show(f"Loading {name}")
    header = await trio.to_thread.run_sync(read_header, path, abandon_on_cancel=True)
    if window and header.trained_window and window > header.trained_window:
        status.warn(f"{name} has a window of {header.trained_window:,} tokens, not {window:,}")
    window = min(window or DEFAULT_WINDOW, header.trained_window or sys.maxsize)
    options = template_options(header)
    if not options and "tools" not in header.chat_template:
        status.warn(f"the chat template of {name} has no place for tools, so it can only talk")
    port, key = _free_port(), secrets.token_urlsafe(24)
    command = [*find_program(launcher.environment), "--model", str(path), "--jinja", *options]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--ctx-size", str(window), "--parallel", "1"]
    child = await launcher.start(command, {"LLAMA_API_KEY": key})  # arguments are public
    mark = ports.mark_as_own(port)
    try:
        await _until_loaded(child, f"http://127.0.0.1:{port}/health", name)
    except BaseException:
        mark.close()
        await child.stop()
        raise
    child.forget_output()
    endpoint = Endpoint(
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key=key,
        model=name,
        context_window=window,
        max_output_tokens=window // 4 if options else None,  # greedy sampling can go in circles
    )
    return LlamaServer(endpoint, child, mark)


async def _until_loaded(child: ChildProcess, health: str, name: str) -> None:
    with trio.move_on_after(_LOAD_TIMEOUT_S):
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=2) as http:
            while not child.ended.is_set():
                with suppress(httpx.HTTPError):
                    if (await http.get(health)).status_code == 200:
                        return
                await trio.sleep(_POLL_S)
        raise Refused("invalid", f"llama.cpp cannot load {name}: {child.failure_reason}")
    raise Refused("invalid", f"llama.cpp did not load {name} in {_LOAD_TIMEOUT_S // 60} minutes")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
