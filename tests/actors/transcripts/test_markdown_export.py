from markdown_it import MarkdownIt

from reprise.actors.protocol.content import AssistantMessage, Text, ToolResult, UserMessage
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.transcripts.markdown import render


def test_no_message_or_output_escapes_its_place():
    bodies = [
        UserMessage(text="first"),
        AssistantMessage(blocks=(Text(text="```python\nunfinished"),), stop="interrupted"),
        Reminder(topic="loop", text="for the model"),
        ToolResult(call="c", name="x`y", text="``\x1b[0m`\n## Forged\n`````\n\x1b[2J"),
        UserMessage(text="/last", expansion="## As expanded"),
    ]
    entries = [Entry(id="e", parent=None, at=0, body=body) for body in bodies]
    text = render(SessionInfo("s", "/", 0, 0, title="Title"), entries)
    tokens = MarkdownIt().parse(text)
    headings = [
        tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open"
    ]
    assert headings == ["Title", "User", "Assistant", "User"]
    assert "\x1b" not in text and "for the model" not in text and "As expanded" in text
