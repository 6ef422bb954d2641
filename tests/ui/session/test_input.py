import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.pasted import as_pasted
from reprise.ui.session.input import (
    CommandInput,
    MessageInput,
    ShellInput,
    mentioned_files,
    parse_input,
)
from reprise.ui.session.mentions import Mentions

NONE = Mentions()


@pytest.mark.parametrize(
    ("typed", "meaning"),
    [
        ("! ls @missing.py ", ShellInput("ls @missing.py", shared=True)),
        ("!!ls", ShellInput("ls", shared=False)),
        ("!!! false", ShellInput("! false", shared=False)),
        ("!cat " + as_pasted("/a"), ShellInput("cat /a", shared=True)),
        ("/Name  a title\n", CommandInput("name", "a title", "/Name  a title", NONE)),
        ("/usr/bin is full", MessageInput("/usr/bin is full", NONE)),
        (" /undo", MessageInput(" /undo", NONE)),
        ("![a picture](a.gif)", MessageInput("![a picture](a.gif)", NONE)),
        (as_pasted("!rm a"), MessageInput("!rm a", NONE)),
        (as_pasted("/undo @missing.py"), MessageInput("/undo @missing.py", NONE)),
    ],
)
def test_only_typed_signs_are_syntax(typed, meaning, tmp_path):
    assert parse_input(typed, tmp_path) == meaning


def test_mentions_attach_files_or_refuse_the_message(tmp_path):
    (tmp_path / "a.py").touch()
    for typed in ("see @a.py", "/review @a.py"):
        assert mentioned_files(parse_input(typed, tmp_path).mentions) == (str(tmp_path / "a.py"),)
        assert parse_input(typed).mentions == NONE
    with pytest.raises(Refused, match=r"there is no file @b\.py"):
        mentioned_files(parse_input("see @b.py", tmp_path).mentions)
