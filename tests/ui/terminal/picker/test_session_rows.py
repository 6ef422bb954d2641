import pytest

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import ListedSession
from reprise.ui.terminal.picker.session_rows import RowOptions, session_rows
from reprise.ui.terminal.rows import plain


@pytest.mark.parametrize(
    ("title", "prompt", "is_shown"),
    [
        ("fix the build", "Please fix the build", False),
        ("解释尾递归", "请解释尾递归", False),
        ("请求超时", "请求超时了", False),
        ("尾递归解释", "请解释尾递归", True),
    ],
)
def test_the_first_prompt_is_shown_unless_the_title_is_made_of_it(title, prompt, is_shown):
    info = SessionInfo("id", "/work", 0, 0, title=title, gist=prompt)
    (row,) = session_rows([ListedSession(info=info)], RowOptions(activity={}), 120)
    assert (prompt in plain(row)) == is_shown
