"""Leaving what credential files hold out of a conversation that will be passed on."""

import re
from typing import Any

from reprise.actors.protocol.content import AssistantMessage, ToolCall, ToolResult, UserMessage
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.entries import Body, ShellRun
from reprise.actors.secrets.sources import from_file
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.line_ranges import split_range
from reprise.actors.transcripts.redaction import Redactor

_CONTENT_ARGUMENTS = ("content", "old_string", "new_string", "patch")
_PATCHED = re.compile(r"^(?:\*\*\* \w+ (?:File|to):|---|\+\+\+) (\S+)", re.MULTILINE)
_PRINTER = re.compile(
    r"\b(?:cat|bat|tac|nl|head|tail|less|more|[ef]?grep|rg|sed|awk|cut|sort|jq|yq|diff|strings|xxd"
    r"|od|base64|git (?:show|blame|log))\b([^\n|;&]*)"
)
_LINE_PREFIX = re.compile(r"^(?: *\d+\t|[+-](?!---))", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"(<<-?\s*[\"']?(\w+)[^\n]*\n)(.*?)(\n\s*\2$|\Z)", re.DOTALL | re.M)


class CredentialContents:
    """Replaces the text that was read from a credential file, or written to one, with a note.

    It must see a call before its result. The redactor learns the values in what is left out, since
    an answer may repeat them.
    """

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._files: dict[str, str] = {}  # by call

    @property
    def has_calls(self) -> bool:
        """Whether any call so far has named a credential file. Until then, no result holds one."""
        return bool(self._files)

    def without(self, body: Body) -> Body:
        match body:
            case UserMessage():
                return self._message(body)
            case AssistantMessage():
                blocks = (
                    self._call(one) if isinstance(one, ToolCall) else one for one in body.blocks
                )
                return body.model_copy(update={"blocks": tuple(blocks)})
            case ToolResult() if body.call in self._files and body.status not in (
                "denied",
                "not_run",
            ):
                return self._result(body, self._files[body.call])
            case ShellRun() if (file := _printed_by(body.command)) and body.output:
                return body.model_copy(update={"output": self._note(file, body.output)})
            case Compaction():
                request = tuple(map(self._message, body.carried.request))
                carried = body.carried.model_copy(update={"request": request})
                return body.model_copy(update={"carried": carried})
            case _:
                return body

    def _message(self, message: UserMessage) -> UserMessage:
        attachments = []
        for one in message.attachments:
            file = split_range(one.name)[0]
            text = self._note(file, one.text) if is_credential(file) else one.text
            attachments.append(one.model_copy(update={"text": text}))
        return message.model_copy(update={"attachments": tuple(attachments)})

    def _call(self, call: ToolCall) -> ToolCall:
        given = {key: value for key, value in call.arguments.items() if isinstance(value, str)}
        paths = (
            given.get("path") or given.get("file_path"),
            *_PATCHED.findall(given.get("patch", "")),
        )
        command, changes = given.get("command", ""), dict[str, Any]()
        if file := next((path for path in paths if path and is_credential(path)), None):
            changes = {
                key: self._note(file, given[key]) for key in _CONTENT_ARGUMENTS if key in given
            }
        elif file := _printed_by(command):
            changes["command"] = _HERE_DOCUMENT.sub(
                lambda found: found[1] + self._note(file, found[3]) + found[4], command
            )
        if file:
            self._files[call.id] = file
        if (arguments := call.arguments | changes) == call.arguments:
            return call
        return call.model_copy(update={"arguments": arguments, "sent": None, "opaque": None})

    def _result(self, result: ToolResult, file: str) -> ToolResult:
        if result.diff:  # its text only says what was done
            self._note(file, result.diff)
            return result.model_copy(update={"diff": None})
        text = result.text and self._note(file, result.text)
        return result.model_copy(update={"text": text, "spilled": None})

    def _note(self, file: str, text: str) -> str:
        values = {secret.value for secret in from_file(file, _LINE_PREFIX.sub("", text))}
        self._redactor.know(values)
        self._redactor.found |= values
        return f"[redacted: what {file} holds is left out]"


def _printed_by(command: str) -> str | None:
    """A credential file that the command names after a program that prints files."""
    words = (word for line in _PRINTER.findall(command) for word in re.split(r"[\s\"'<>:=]+", line))
    return next(filter(is_credential, words), None)
