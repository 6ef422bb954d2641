"""Commands from Markdown files: their arguments, and who gets a name."""

import subprocess

import pytest

from reprise.actors.conversation.feature import Slash
from reprise.actors.conversation.features.commands import markdown, template
from reprise.actors.conversation.features.commands.registry import sort_out
from reprise.actors.protocol.slash_commands import CommandInfo, split_command
from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands.table import BY_NAME
from tests.support.knowledge import put, skill_text
from tests.support.screen import Screen
from tests.support.script import call


@pytest.mark.parametrize(
    ("body", "words", "expanded"),
    [
        ("Fix $ARGUMENTS.", 'a "b" $1', 'Fix a "b" $1.'),
        ("$2, then $1.", '"a b" it\'s', "it's, then a b."),
        ("Read $1$2", r"C:\dir", r"Read C:\dir$2"),
        ("Fix $1.", "a b c", "Fix a.\n\nb c"),
        ("Review.", "all\nof it", "Review.\n\nall\nof it"),
        (r"awk '\$1' costs $10 or $1.50 in $HOME", "", "awk '$1' costs $10 or $1.50 in $HOME"),
        ("awk '{print $1}' $$ $0", "", "awk '{print $1}' $$ $0"),
        (r"Ask \@ann of `\@list` or $1", r"\@b", r"Ask @ann of `\@list` or \@b"),
        (r"Write \!`date`", "", "Write !`date`"),
        ("Use $ARGUMENTS[1] for $0.", "a b", "Use b for $0.\n\na"),
    ],
)
def test_arguments(body, words, expanded):
    filled = template.fill(body, words)
    assert f"{filled.text}\n\n{filled.rest}".strip() == expanded


@pytest.mark.parametrize(
    ("agent", "body", "words", "text"),
    [
        ("claude", "$0 to $1 for $0.50", "a b", "a to b for $0.50"),
        ("claude", "$1 to $2", "a b", "a to b"),
        ("claude", "$issue on $branch in $HOME", "7", "7 on  in $HOME"),
        ("codex", "$TITLE costs $$5 $NONE", 'TITLE="a b"', "a b costs $5 $NONE"),
    ],
)
def test_other_agents_placeholders(agent, body, words, text):
    filled = template.fill(body, words, agent, ["issue", "branch"])
    assert (filled.text, filled.rest) == (text, "")


@pytest.mark.parametrize("written", ["$ARGUMENTS", '"$ARGUMENTS"', "'$ARGUMENTS'"])
def test_an_argument_is_only_text_in_a_shell_command(written):
    typed = "it's; !`id` $(id)"
    filled = template.fill(f"Hi!`no` !`echo {written}` $ARGUMENTS\n```!\na\nb\n```", typed)
    assert filled.commands[1:] == ("a\nb",)
    assert subprocess.check_output(filled.commands[0], shell=True, text=True) == f"{typed}\n"


def test_an_expansion_that_would_be_huge_is_refused_before_it_is_made():
    with pytest.raises(Refused, match="8,000,000"):
        template.fill("$ARGUMENTS " * 20_000, "x" * 1_000_000)


def test_names_and_who_gets_them(world):
    put(world.data / "commands/mine.md", "# From me\nmore")
    for name in ("mine", "git/commit", "undo", "skills", "two words", ".hidden"):
        put(world.project / f".reprise/commands/{name}.md", "text")
    found, problems = markdown.find(world.places("commands"))
    assert len(problems) == 1 and "two words.md was not loaded" in problems[0]
    offered = [*(info for info, _ in found), CommandInfo("a/b", "", source="server")]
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


@pytest.mark.thorough
def test_another_agents_files_work_in_place(reprise, model):
    folder, user = reprise.folder, reprise.root
    put(user / ".claude/CLAUDE.md", "Global rule one.")
    put(user / ".codex/AGENTS.md", "Global rule two.")
    put(user / "outside.md", "OUTSIDE")
    put(folder / "guide.md", "The guide.")
    put(folder / ".env", "HIDDEN=1")
    text = "See @guide.md, @.env and @../outside.md. !`echo $1 | rev` !`touch made`"
    put(folder / ".claude/commands/undo.md", text)
    put(folder / ".claude/skills/tools/look/SKILL.md", skill_text("look", text))
    model.say("One.", "Two.", call("skill", name="look", args="xyz"), "Three.")

    ran = reprise.run("--yolo", "-p", "/claude:undo abc")
    sent = str(model.requests[0].body)
    assert all(one in sent for one in ("rule one", "rule two", "The guide.", "!`touch made`"))
    assert not any(one in sent for one in ("OUTSIDE", "HIDDEN", "cba"))
    assert "undo.md, because the folder is not trusted" in ran.stderr

    reprise.run("trust", "add", "--yes")
    assert "for want of approval" in reprise.run("-p", "/look abc", status=3).stderr
    assert "cba" in str(model.requests[1].body) and not (folder / "made").exists()

    reprise.run("--allow", "execute(touch)", "-p", "Look")
    (loaded,) = model.requests[-1].results
    assert "zyx" in loaded and "The guide." in loaded and (folder / "made").exists()


@pytest.mark.thorough
def test_a_commands_model_answers_only_its_turn_and_an_escaped_file_stays_out(reprise, model):
    reprise.configure('[providers.other]\nbase_url = "http://127.0.0.1:1/v1"\n')
    put(reprise.folder / "a.txt", "marmalade")
    put(reprise.folder / ".claude/commands/near.md", "---\nmodel: tiny\n---\nSay \\@a.txt")
    put(reprise.folder / ".claude/commands/far.md", "---\nmodel: other/big\n---\nGo")
    reprise.run("-p", "/near")
    ran = reprise.run("-c", "-p", "/far")
    with Screen(reprise, "-c") as screen:
        for line in ("/near", "again"):
            model.say(f"Answered {line}.")
            screen.submit(line)
            screen.wait(f"Answered {line}.")
    asked = [one.body["model"] for one in model.requests]
    assert asked == ["tiny", "scripted", "tiny", "scripted"]
    assert "far.md uses this session's model" in ran.stderr
    assert "Say @a.txt" in model.requests[0].text and "marmalade" not in model.requests[0].text
