"""Driving `--mode rpc` and `reprise acp` by their JSON lines, as any program would."""

import functools
import itertools
import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from reprise.ui.headless.rpc.schema import schema
from tests.support.product import PATIENCE_S


class StdioClient:
    def __init__(self, product, *words, reading=True, **more):
        self.process = product.start(*words, stdin=subprocess.PIPE, **more)
        self.lines = []
        self._ids = itertools.count(1)
        self._changed = threading.Condition()
        self._has_ended = False
        if reading:
            self.start_reading()

    def start_reading(self):
        threading.Thread(target=self._read, daemon=True).start()

    def write(self, *lines):
        for line in lines:
            self.process.stdin.write(line if isinstance(line, bytes) else json.dumps(line).encode())
            self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def until(self, condition):
        with self._changed:
            self._changed.wait_for(lambda: condition() or self._has_ended, PATIENCE_S)
            found = condition()
            assert found, f"it never came: {self.lines[-5:]}"
            return found

    def exited(self):
        """The exit status, once all output is read."""
        self.until(lambda: self._has_ended)
        status = self.process.wait(PATIENCE_S)
        self.stderr = self.process.stderr.read().decode()
        assert "Traceback" not in self.stderr, self.stderr
        self.check()
        return status

    def end(self):
        self.process.stdin.close()
        assert self.exited() == 0, self.stderr

    def _read(self):
        try:
            for line in self.process.stdout:
                with self._changed:
                    self.lines.append(json.loads(line.decode("ascii")))
                    self._changed.notify_all()
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()


def conforms(definitions, name, value):
    Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions}).validate(value)


@functools.cache
def _rpc_definitions():
    return schema()["$defs"]


class Rpc(StdioClient):
    """At its end, all that it was sent is checked against the schema."""

    def __init__(self, product, *flags, **more):
        self._types = {}
        super().__init__(product, "--mode", "rpc", *flags, **more)

    @property
    def view(self):
        return self.until(lambda: self.lines)[0]["view"]

    def send(self, type, /, **fields):
        request = next(self._ids)
        self._types[request] = type
        self.write({"type": type, "id": request, **fields})
        return request

    def answer_to(self, request):
        return self.until(lambda: [one for one in self.lines if one.get("id") == request])[0]

    def call(self, type, /, **fields):
        answer = self.answer_to(self.send(type, **fields))
        assert answer["type"] == "reply", answer
        return answer["result"]

    def refused(self, type, /, **fields):
        answer = self.answer_to(self.send(type, **fields))
        assert answer["type"] == "error", answer
        return f"{answer['code']}: {answer['text']}"

    def events(self, type):
        return [one for one in self.lines if one["type"] == type]

    def event(self, type, number=1):
        return self.until(lambda: self.events(type)[number - 1 :])[0]

    def ask(self, text, **more):
        before = len(self.events("turn_ended"))
        self.call("prompt", text=text, **more)
        return self.turn(before + 1)

    def turn(self, number):
        """That turn's end, once its session is idle."""
        ended = self.event("turn_ended", number)
        self.until(
            lambda: any(
                one["type"] == "state_changed" and not one["state"]["running"]
                for one in self.lines[self.lines.index(ended) :]
            )
        )
        return ended

    def check(self):
        definitions = _rpc_definitions()
        for line in {json.dumps(one): one for one in self.lines}.values():
            conforms(definitions, _class_name(line["type"]), line)
            if line["type"] == "reply" and line["id"] in self._types:
                result = definitions[_class_name(self._types[line["id"]])]["x-result"]["$ref"]
                conforms(definitions, result.rpartition("/")[2], line["result"])


def _class_name(type):
    return type.title().replace("_", "")


def acpx():
    found = shutil.which("acpx")
    assert found, "acpx is not on PATH: npm install acpx @agentclientprotocol/sdk"
    return found


@functools.cache
def _acp_definitions():
    """From the protocol's own package, beside acpx."""
    modules = next(one for one in Path(acpx()).resolve().parents if one.name == "node_modules")
    path = modules / "@agentclientprotocol/sdk/schema/v1/schema.json"
    return json.loads(path.read_text())["$defs"]


def check_acp(messages, requests):
    """Each against the definition of its own method: the schema's root takes any extension.
    `requests` maps the id of each that a response may answer to its method."""
    definitions = _acp_definitions()

    def check(method, ending, value):
        (name,) = (
            name
            for name, definition in definitions.items()
            if definition.get("x-method") == method and name.endswith(ending)
        )
        conforms(definitions, name, value)

    for message in messages:
        assert message["jsonrpc"] == "2.0"
        if "method" in message:
            ending = "Request" if "id" in message else "Notification"
            check(message["method"], ending, message["params"])
        elif "error" in message:
            conforms(definitions, "Error", message["error"])
        else:
            check(requests[message["id"]], "Response", message["result"])


def twice(plain=()):
    """Run a test by itself, with the marks `plain`, and again with the official schema."""
    return pytest.mark.parametrize(
        "official",
        [
            pytest.param(False, id="plain", marks=plain),
            pytest.param(True, id="official", marks=pytest.mark.programs),
        ],
    )


class Editor(StdioClient):
    def __init__(self, product, *flags, official=True, capabilities=None, **more):
        super().__init__(product, "acp", *flags, **{"cwd": "/", **more})
        self._folder = str(product.folder)
        self._official = official
        self._sent = {}
        self._responses = []
        self._refused = set()
        self.hello = self.call(
            "initialize", protocolVersion=1, clientCapabilities=capabilities or {}
        )

    def send(self, method, **params):
        request = f"e{next(self._ids)}"
        self._sent[request] = {"jsonrpc": "2.0", "id": request, "method": method, "params": params}
        self.write(self._sent[request])
        return request

    def response(self, request):
        return self.until(lambda: [one for one in self.lines if one.get("id") == request])[0]

    def result(self, request):
        response = self.response(request)
        assert "result" in response, response
        return response["result"]

    def call(self, method, **params):
        return self.result(self.send(method, **params))

    def refused(self, method, **params):
        self._refused.add(request := self.send(method, **params))
        error = self.response(request)["error"]
        return error["code"], error["message"]

    def new(self, cwd=None, servers=()):
        opened = self.call("session/new", cwd=str(cwd or self._folder), mcpServers=list(servers))
        return opened["sessionId"]

    def load(self, session, method="session/load"):
        return self.call(method, sessionId=session, cwd=self._folder, mcpServers=[])

    def begin(self, session, *blocks):
        prompt = [{"type": "text", "text": one} if isinstance(one, str) else one for one in blocks]
        return self.send("session/prompt", sessionId=session, prompt=prompt)

    def prompt(self, session, *blocks):
        return self.result(self.begin(session, *blocks))["stopReason"]

    def cancel(self, session):
        message = {"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}
        self._responses.append(message)
        self.write(message)

    def asked(self, number=1):
        """The agent's request of that number."""
        return self.until(lambda: self._requests()[number - 1 :])[0]

    def respond(self, request, **result):
        self._responses.append({"jsonrpc": "2.0", "id": request["id"], "result": result})
        self.write(self._responses[-1])

    def choose(self, request, option):
        self.respond(request, outcome={"outcome": "selected", "optionId": option})

    def updates(self, *kinds):
        found = [
            one["params"]["update"] for one in self.lines if one.get("method") == "session/update"
        ]
        return [one for one in found if not kinds or one["sessionUpdate"] in kinds]

    def said(self, kind="agent_message_chunk"):
        return "".join(one["content"].get("text", "") for one in self.updates(kind))

    def check(self):
        if self._official:
            sent = [one for key, one in self._sent.items() if key not in self._refused]
            requests = {one["id"]: one["method"] for one in (*sent, *self._requests())}
            check_acp([*self.lines, *sent, *self._responses], requests)

    def _requests(self):
        return [one for one in self.lines if "method" in one and "id" in one]
