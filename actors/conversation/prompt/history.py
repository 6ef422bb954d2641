"""From entries to messages that any model server accepts.

The log is never trusted to be well-formed: whatever a crash, a fork or an import left in it is
repaired here, on the way out, so no saved item can brick a conversation.
"""

from collections.abc import Sequence

from reprise.actors.protocol.content import (
    AssistantMessage,
    ModelMessage,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.entries import (
    Body,
    Entry,
    Halt,
    JobNotice,
    Note,
    Reminder,
    ShellRun,
    Todo,
    TodoList,
)

INTERRUPTED = (
    "Interrupted before a tool result was saved; its effects are unknown. It was not run again."
)
NO_OUTPUT = "(no output)"


def well_formed(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """The user speaks first and last, and each call is followed by exactly one result."""
    # Going backwards, a result meets the nearest call before it, even if ids were reused.
    results: dict[str, ToolResult] = {}
    repaired: list[ModelMessage] = []
    for message in reversed(messages):
        if isinstance(message, ToolResult):
            results[message.call] = message
            continue
        if isinstance(message, AssistantMessage):
            calls = message.calls
            if calls:
                for call in reversed(calls):
                    repaired.append(results.pop(call.id) if call.id in results else _lost(call))
            elif not repaired or isinstance(repaired[-1], AssistantMessage):
                if message.stop == "cut":  # its stream broke, and it was asked for again
                    continue
                repaired.append(_CONTINUE)
            if not calls and message.stop == "length" and repaired[-1] != _CUT_OFF:
                repaired.append(_CUT_OFF)
        repaired.append(message)
    if not repaired or not isinstance(repaired[-1], UserMessage):
        repaired.append(_OPENING)
    return repaired[::-1]


def followed_by(messages: Sequence[ModelMessage], last: UserMessage) -> list[ModelMessage]:
    """`messages` are well-formed, so they may end with a filler, which `last` replaces."""
    return [*(messages[:-1] if messages[-1] is _CONTINUE else messages), last]


def opening_prompt(entries: Sequence[Entry]) -> UserMessage | None:
    """Of a turn that the model has not yet answered. None if a job's notice began it."""
    for entry in reversed(entries):
        if isinstance(entry.body, UserMessage):
            return entry.body
        if isinstance(entry.body, AssistantMessage | Halt):
            break
    return None


def aside(text: str) -> UserMessage:
    """Reprise's own words, marked so that the model does not take them for the user's."""
    return UserMessage(text=f"<system-reminder>\n{text}\n</system-reminder>")


_OPENING = aside("The conversation continues.")
_CONTINUE = aside("Continue.")
_CUT_OFF = aside("The answer above was cut off at the output limit.")


def _answer(message: AssistantMessage) -> AssistantMessage | None:
    blocks = tuple(
        _as_sent(block) if isinstance(block, ToolCall) else block
        for block in message.blocks
        if not isinstance(block, Text) or block.text.strip()
    )
    if not any(isinstance(block, Text | ToolCall) for block in blocks):
        return None
    return message if blocks == message.blocks else message.model_copy(update={"blocks": blocks})


def _as_sent(call: ToolCall) -> ToolCall:
    """A server's cache, and the signature of a model's thinking, are bound to what it wrote."""
    if call.sent is None:
        return call
    return call.model_copy(update={"name": call.sent_name or call.name, "arguments": call.sent})


def _lost(call: ToolCall) -> ToolResult:
    return ToolResult(call=call.id, name=call.name, status="interrupted", text=INTERRUPTED)


def message_of(body: Body) -> ModelMessage | None:
    """What the model reads for an entry, if anything."""
    match body:
        case AssistantMessage():
            return _answer(body)
        case ToolResult():
            return body if body.text.strip() else body.model_copy(update={"text": NO_OUTPUT})
        case UserMessage(expansion=str(expansion)):
            return message_of(body.model_copy(update={"text": expansion, "expansion": None}))
        case UserMessage(attachments=()) if body.text.strip():
            return body
        case UserMessage():
            files = [f'<file name="{one.name}">\n{one.text}\n</file>' for one in body.attachments]
            text = "\n\n".join([*files, body.text]).strip() or "(an empty message)"
            return body.model_copy(update={"text": text, "attachments": ()})
        case Reminder() | Note() | JobNotice(shared=True):
            return aside(body.text)
        case ShellRun(shared=True):
            return aside(f"The user ran a command.\n$ {body.command}\n{body.output}")
        case Halt(outcome="interrupted"):
            return aside("The turn above was interrupted before it finished.")
        case _:
            return None


def current_todos(entries: Sequence[Entry]) -> tuple[Todo, ...]:
    bodies = (entry.body for entry in reversed(entries))
    return next((body.todos for body in bodies if isinstance(body, TodoList)), ())
