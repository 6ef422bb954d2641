"""Commands from Markdown files: their arguments, and who gets a name."""

import pytest

from reprise.actors.conversation.feature import Slash
from reprise.actors.conversation.features.commands import markdown
from reprise.actors.conversation.features.commands.registry import sort_out
from reprise.actors.protocol.slash_commands import CommandInfo, split_command
from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands.table import BY_NAME
from tests.support.knowledge import put


@pytest.mark.parametrize(
    ("body", "words", "expanded"),
    [
        ("Fix $ARGUMENTS.", 'a "b" $1', 'Fix a "b" $1.'),
        ("$2, then $1.", '"a b" it\'s', "it's, then a b."),
        ("Read $1$2", r"C:\dir", r"Read C:\dir"),
        ("Fix $1.", "a b c", "Fix a.\n\nb c"),
        ("Review.", "all\nof it", "Review.\n\nall\nof it"),
        (r"awk '\$1' costs $10 or $1.50 in $HOME", "", "awk '$1' costs $10 or $1.50 in $HOME"),
        ("!`touch x` @/etc/hostname", "", "!`touch x` @/etc/hostname"),
    ],
)
def test_arguments(body, words, expanded):
    assert markdown.expand(body, words) == expanded


def test_an_expansion_that_would_be_huge_is_refused_before_it_is_made():
    with pytest.raises(Refused, match="8,000,000"):
        markdown.expand("$ARGUMENTS " * 20_000, "x" * 1_000_000)


def test_names_and_who_gets_them(world):
    put(world.data / "commands/mine.md", "# From me\nmore")
    for name in ("mine", "git/commit", "undo", "skills", "two words", ".hidden"):
        put(world.project / f".reprise/commands/{name}.md", "text")
    found, problems = markdown.find(markdown.places(world.data, world.project))
    assert len(problems) == 1 and "two words.md was not loaded" in problems[0]
    offered = [*(one.info for one in found), CommandInfo("a/b", "", source="server")]
    offered.append(CommandInfo("skills", ""))
    taken, lost = sort_out([Slash(info, None) for info in offered], BY_NAME)
    assert taken.keys() == {"mine", "git:commit", "skills"}
    assert (taken["mine"].info.description, taken["skills"].info.source) == ("From me", "")
    assert [problem.partition(" does not define ")[2] for problem in lost] == [
        f"/mine: {world.data}/commands/mine.md does",
        "/skills: that command is built in",
        "/undo: that command is built in",
        "/a/b: that is no name for a command",
    ]


@pytest.mark.parametrize("line", ["/usr/bin is missing", " /x", "/", "// comment", "a /b"])
def test_what_is_no_command(line):
    assert split_command(line) is None
