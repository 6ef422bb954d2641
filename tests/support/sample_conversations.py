"""Conversations to draw: one that has every kind of entry, with any text in every field."""

from reprise.actors.protocol.content import (
    AssistantMessage,
    Attachment,
    Media,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
    blob_key,
    new_key,
)
from reprise.actors.protocol.context import Compaction, CompactionHalt, Pin
from reprise.actors.protocol.entries import Entry, Halt, JobNotice, Note, ShellRun, Todo, TodoList
from reprise.actors.protocol.job import JobInfo
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.transcripts.document import Document
from tests.support.pictures import png


def chain(*bodies, parent=None):
    entries = []
    for body in bodies:
        entries.append(Entry(id=new_key(), parent=parent, at=1_800_000_000, body=body))
        parent = entries[-1].id
    return entries


def said(*blocks):
    return AssistantMessage(blocks=[Text(text=b) if isinstance(b, str) else b for b in blocks])


def document_of(*bodies, **more):
    return Document(SessionInfo("reprise-0000", "/work", 0, 0), chain(*bodies), **more)


def everywhere(text):
    """`text` stands in each place that a page can show."""
    image = Media(blob=blob_key(png()), mime="image/png", name=text, size=len(png()))
    other = Media(blob="0" * 64, mime="image/svg+xml", name=text, size=1)
    calls = [
        ToolCall(name="execute", arguments={"command": text, text: [text, {text: text}]}),
        ToolCall(name="edit_file", arguments={"path": text}),
        ToolCall(name="task", arguments={"description": text}),
        ToolCall(name=text, arguments={"path": f"a.{text}", "content": f"{text}\n"}, problem=text),
    ]
    job = JobInfo(id="j1", kind="command", label=text, started=0, log=text, log_file=text)
    entries = chain(
        UserMessage(
            text=text, attachments=[Attachment(name=text, text=text)], media=[image, other]
        ),
        said(
            Thinking(text=text),
            f"{text}\n\n```python\n{text}\n```\n\n```{text}\n{text}\n```",
            f"| {text} |\n|-:|\n| a |",
            *calls,
        ),
        ToolResult(call=calls[0].id, name="execute", text=text, status="error", media=[image]),
        ToolResult(call=calls[1].id, name="edit_file", text="", diff=f"@@ -1 +1 @@\n-a\n+{text}"),
        ToolResult(call=calls[2].id, name="task", text=text, record="reprise-sub"),
        UserMessage(text="/review", expansion=text, steering=True),
        ToolResult(call="lost", name="question", text=text),
        ShellRun(command=text, output=text, shared=False),
        JobNotice(job=job, text=text),
        TodoList(todos=[Todo(content=text)]),
        Note(text=text),
        Pin(entry="e", speaker="user", text=text),
        Compaction(summary=text, covers="e", omissions=[text]),
        CompactionHalt(outcome="failed", reason=text),
        Halt(outcome="failed", reason=text),
    )
    info = SessionInfo("reprise-0000", f"/{text}", 0, 0, title=text, gist=text, model=text)
    record = chain(UserMessage(text=text), said(text))
    return Document(
        info, entries, {"reprise-sub": record}, {image.blob: png(), other.blob: b"<svg/>"}
    )


MARKUP = (
    "</pre></title></style>\"'><script>window.ran = 1</script><img src=x onerror=window.ran=1>"
    "<a href=javascript:window.ran=1>a</a> [b](javascript:window.ran=1) <javascript:window.ran=1>"
)
