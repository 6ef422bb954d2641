"""The commands that are one message to the conversation, whose reply has their result's fields."""

import base64
from collections.abc import Callable
from typing import Any

from reprise.actors.protocol import context, conversation, plugins, rewind
from reprise.actors.protocol.content import Upload
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.ui.client import commands
from reprise.ui.client.commands import OnSession

REQUESTS: dict[type[OnSession], Callable[[Any], Returns[Message]]] = {
    commands.Prompt: lambda it: conversation.Prompt(text=it.text, **enclosures(it)),
    commands.Withdraw: lambda _: conversation.Withdraw(),
    commands.Interrupt: lambda _: conversation.Interrupt(),
    commands.Approve: lambda it: _approval(it),
    commands.Reject: lambda it: conversation.AnswerCard(
        card=it.card,
        choice="stop" if it.all else "reject",
        reason=it.reason,
        unattended=it.unattended,
    ),
    commands.Answer: lambda it: conversation.AnswerCard(card=it.card, answers=it.answers),
    commands.Aside: lambda it: context.AskAside(kind=it.kind, text=it.text),
    commands.Revoke: lambda it: conversation.RevokeRule(rule=it.rule),
    commands.RestartPlugin: lambda it: plugins.RestartPlugin(kind=it.kind, name=it.name),
    commands.Shell: lambda it: conversation.RunShell(command=it.command, shared=it.shared),
    commands.Background: lambda _: conversation.MoveToBackground(),
    commands.StopJob: lambda it: conversation.StopJob(job=it.job),
    commands.HoldNotices: lambda it: conversation.HoldNotices(held=it.held),
    commands.Label: lambda it: rewind.SetLabel(entry=it.entry, label=it.label),
    commands.Undo: lambda it: _move(it, rewind.Move(to="undo")),
    commands.Redo: lambda it: _move(it, rewind.Move(to="redo")),
    commands.Rewind: lambda it: _move(
        it, rewind.Move(to="tip", entry=it.tip, scope=it.scope), it.summarize
    ),
    commands.EditSummary: lambda it: context.EditSummary(compaction=it.entry, summary=it.summary),
    commands.UndoCompaction: lambda _: context.UndoCompaction(),
    commands.Pin: lambda it: context.SetPin(entry=it.entry, pinned=it.pinned),
    commands.Window: lambda _: context.MeasureWindow(),
}


def enclosures(command: commands.Prompt | commands.RunCommand) -> dict[str, Any]:
    uploads = []
    for upload in command.uploads:
        try:
            data = base64.b64decode(upload.base64, validate=True)
        except ValueError:
            raise Refused("invalid", f"the upload {upload.name} is not in base64") from None
        uploads.append(Upload(name=upload.name, data=data))
    return {"files": command.files, "uploads": uploads, "steer": command.steer}


def _approval(command: commands.Approve) -> conversation.AnswerCard:
    asked = {
        "session": command.for_session,
        "project": command.for_project,
        "sandboxed": command.sandboxed,
    }
    choice, *others = [name for name, is_asked in asked.items() if is_asked] or ["once"]
    if others:
        raise Refused("invalid", "give only one of for_session, for_project and sandboxed")
    fields = command.model_dump(include={"card", "mode", "plan"})
    return conversation.AnswerCard.model_validate(fields | {"choice": choice})


def _move(command: commands.Move, move: rewind.Move, summarise: bool = False) -> Returns[Message]:
    move = move.model_copy(update={"uncertain": command.uncertain})
    if command.preview:
        return rewind.PreviewMove(move=move, diffs=True)
    return rewind.MakeMove(
        move=move, force=command.force, agreed=command.agreed, summarise=summarise
    )
