"""What the model still needs: what it has read but not yet used, and the files that it is
working on."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from reprise.actors.conversation.context.budget import Budget, message_tokens
from reprise.actors.conversation.context.messages import HISTORY_FOLDER
from reprise.actors.conversation.context.projection import ContextItem, Projection
from reprise.actors.conversation.job_logs import JOB_LOGS
from reprise.actors.protocol.content import AssistantMessage, Origin, ToolResult
from reprise.actors.protocol.context import FileCall
from reprise.actors.protocol.files import FileChange, FileChanges
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.tool_table import tool_info

_STEPS_TO_USE = 30  # once the model is changing files
_MOST_FILE_TOKENS = 48_000
_UNSEEN_CHANGES = " The file may also differ in ways that you have not seen."
_SHOWS_CODE = re.compile(r"\b(git (diff|show|log|blame|grep)|gh pr diff|rg|grep -\w*[rR])\b")


def first_unused(view: Projection) -> int:
    """The index of the oldest item that the model has read and not yet had a chance to use.

    That chance is the answer that ends a turn or, in a long turn, many steps that include a change
    to a file. Only source material waits for it: a log is acted on in the next step.
    """
    first, steps, has_changed = len(view.items), 0, False
    for at in range(first - 1, -1, -1):
        body = view.items[at].entry.body
        if body.type == "assistant":
            steps += 1
            if body.stop == "done" and not body.calls:
                break
        elif body.type == "file_changes":
            has_changed = has_changed or bool(body.changes)
        elif has_changed and steps >= _STEPS_TO_USE:
            break
        elif is_source_material(view.items[at]):
            first = at
    return first


def is_source_material(item: ContextItem) -> bool:
    """Whether it is the result of reading, searching, fetching or asking another agent."""
    result = item.entry.body
    if result.type != "tool_result" or result.status != "ok":
        return False
    if result.name == "execute":
        command = item.call.arguments.get("command") if item.call else ""
        return bool(result.views or _SHOWS_CODE.search(str(command)))
    return not tool_info(result.name).edits_files


def working_files(
    view: Projection, cut: int, budget: Budget, outdated: Collection[str] = ()
) -> tuple[FileCall, ...]:
    """Of the calls before `cut`, the latest read of each file and the edits since, in order.

    The files touched last have the first claim on the room. A file comes with all of those calls or
    with none, so that the model is never shown text that it has since replaced.
    """
    calls = list(_file_calls(view))
    by_file: dict[str, list[int]] = {}
    for at, (path, call) in enumerate(calls):
        earlier = by_file.pop(path, None)
        if call is None or path in outdated:
            continue
        if call.result.name == "read_file":
            by_file[path] = [at]
        elif earlier or call.result.name == "write_file":
            by_file[path] = [*(earlier or ()), at]
    live = {item.call.id for item in view.items[cut:] if item.call}
    room = min(_MOST_FILE_TOKENS, budget.of_window(0.12), budget.free // 5)
    chosen: dict[int, FileCall] = {}
    for indexes in reversed(by_file.values()):
        covered = {at: one for at in indexes if (one := calls[at][1]) and one.call.id not in live}
        cost = sum(message_tokens(message) for one in covered.values() for message in one.messages)
        if cost <= room:
            room -= cost
            chosen |= covered
    return tuple({chosen[at].call.id: chosen[at] for at in sorted(chosen)}.values())


def last_versions(view: Projection) -> dict[str, str | None]:
    """Of each file, as the model last read or wrote it with a file tool."""
    return {path: call.versions[path] for path, call in _file_calls(view) if call}


def _file_calls(view: Projection) -> Iterator[tuple[str, FileCall | None]]:
    """Each path that was read or changed, with the call that tells how, if there is one."""
    for carried in view.compaction.carried.files if view.compaction else ():
        yield from ((path, carried) for path in carried.versions)
    origin: Origin | None = None
    written: dict[str, dict[str, str | None]] = defaultdict(dict)  # versions, by call
    for item in view.items:
        match item.entry.body:
            case AssistantMessage(origin=origin):
                pass
            case FileChanges() as record:
                for step in record.changes:
                    is_own = record.by == "tool"
                    if is_own and isinstance(step, FileChange) and step.after.kind == "file":
                        written[record.call][step.path] = step.after.blob
                    else:
                        yield from ((path, None) for path in step.paths)
            case ToolResult(status="ok") as result if item.call and _is_about_files(result):
                known = {file.path: file.version for file in result.views}
                versions = written[result.call] or known
                text = result.text
                if len(known) < len(versions):
                    text += _UNSEEN_CHANGES
                short = result.model_copy(update={"text": text, "diff": None})
                call = FileCall(call=item.call, result=short, versions=versions, origin=origin)
                is_fit = _may_be_carried(call)
                yield from ((path, call if is_fit else None) for path in versions)


def _is_about_files(result: ToolResult) -> bool:
    return result.name == "read_file" or tool_info(result.name).edits_files


def _may_be_carried(one: FileCall) -> bool:
    named = str(one.call.arguments.get("path"))
    is_secret = any(map(is_credential, (named, *one.versions)))
    is_record = named.startswith((HISTORY_FOLDER, JOB_LOGS, "/tool_results"))
    return not (is_secret or is_record or one.result.media or one.result.spilled)
