import pytest
from bs4 import BeautifulSoup

from reprise.actors.protocol.content import ToolCall
from reprise.actors.transcripts.html import page
from tests.support.sample_conversations import document_of, said

SECTIONS = "*** Begin Patch\n*** Update File: a.py\n-a\n*** Add File: b.py\n+b\n*** End Patch"
UNIFIED = "--- a/old.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n--- /dev/null\n+++ b/new.py\t2026\n"


@pytest.mark.parametrize(
    ("name", "arguments", "heading"),
    [
        ("grep", {"path": "/work/src", "pattern": "/work/x"}, "Grep /work/x"),
        ("apply_patch", {"patch": UNIFIED}, "Patch old.py, new.py"),
        ("write_todos", {"todos": [{"content": "test"}]}, "Plan"),
        (
            "mcp__tracker__add",
            {"title": "Slow", "open": True},
            "tracker/add title: Slow, open: true",
        ),
        # Claude Code
        ("Edit", {"old_string": "a", "file_path": "/work/src/a.py"}, "Edit src/a.py"),
        ("TodoWrite", {"todos": [{"content": "test"}]}, "TodoWrite"),
        # Codex
        ("shell", {"command": ["bash", "-lc", "ls | wc"], "workdir": "/work"}, "shell ls | wc"),
        ("shell", {"command": ["git", "status"]}, "shell git status"),
        ("exec_command", {"cmd": "make", "yield_time_ms": 1000}, "exec_command make"),
        ("apply_patch", {"input": SECTIONS}, "Patch a.py, b.py"),
        # opencode
        ("read", {"filePath": "/work/a.py", "limit": 5}, "read a.py"),
        ("patch", {"patchText": SECTIONS}, "patch a.py, b.py"),
    ],
)
def test_a_call_is_headed_by_words_whichever_agent_made_it(name, arguments, heading):
    html = page.render(document_of(said(ToolCall(name=name, arguments=arguments))))
    assert BeautifulSoup(html, "html.parser").summary.text.strip() == heading
