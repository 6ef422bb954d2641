"""Slash commands in an editor."""

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.rewind import PreviewMove
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.runtime.errors import Refused
from reprise.actors.transcripts.markdown import fenced
from reprise.ui.headless.acp import calls, dialogs
from reprise.ui.headless.acp.jsonrpc import Json
from reprise.ui.headless.acp.session import EditorSession
from reprise.ui.session.commands.results import (
    Confirmation,
    DiffResult,
    MarkdownResult,
    TextResult,
    as_text,
)
from reprise.ui.session.commands.rewind import MoveConfirmation
from reprise.ui.session.commands.runner import CommandRunner, UnknownCommand

_RUNNER = CommandRunner(can_switch=False)  # only the editor can turn to another conversation


async def run(opened: EditorSession, request: RunSlashCommand) -> str | None:
    """Returns Markdown for the user, or None if the command became a message to the model."""
    try:
        result = await _RUNNER.run(opened.session, request)
    except UnknownCommand as unknown:
        raise Refused("invalid", unknown.text) from None
    if isinstance(result, Confirmation):
        if not await _agrees(opened, result):
            return "Nothing was changed."
        result = await result.accept()
    await opened.front_end.events.caught_up()
    opened.review_options()
    match result:
        case None:
            return None
        case MarkdownResult(text=text):
            return text
        case TextResult(recorded=True):
            return ""
        case TextResult(opened=copy) if copy:
            await copy.leave()
            return (
                f"{fenced(result.text)}\n\nOpen `{copy.id}` from the editor's list to go on there."
            )
    return fenced(as_text(result), "diff" if isinstance(result, DiffResult) else "")


async def _agrees(opened: EditorSession, confirmation: Confirmation) -> bool:
    diff = ""
    if isinstance(confirmation, MoveConfirmation):
        preview = await opened.session.call(PreviewMove(move=confirmation.command.move, diffs=True))
        diff = "".join(line.diff for line in preview.touched)
    shown = calls.changes(diff, opened.updates.folder, ())
    content = [calls.verbatim(as_text(confirmation)), *shown.get("content", ())]
    call = {"toolCallId": new_key()}
    subject = {**call, "title": confirmation.question, "kind": "edit", "content": content}
    agrees = await opened.ask_permission(subject, dialogs.YES_OR_NO) == "once"
    opened.update([opened.updates.finish({**call, "status": "completed" if agrees else "failed"})])
    return agrees


async def announce(opened: EditorSession) -> None:
    """Tell the editor which commands there are, unless it knows."""
    listed: list[Json] = [
        {"name": one.name, "description": one.description}
        | ({"input": {"hint": one.usage}} if one.usage else {})
        for one in await _RUNNER.listed(opened.session)
    ]
    if listed != opened.commands:
        opened.commands = listed
        opened.update([{"sessionUpdate": "available_commands_update", "availableCommands": listed}])
