import pytest

from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands.table import BY_NAME, COMMANDS
from tests.support.screen import Screen


def test_every_command_refuses_a_flag_that_it_does_not_have():
    for spec in COMMANDS:
        with pytest.raises(
            Refused, match=f"/{spec.name} (takes no arguments|has no option --nope)"
        ):
            spec.checked("--nope")


@pytest.mark.parametrize(
    ("name", "words"),
    [("new", "fix --sandbox"), ("undo", "3"), ("export", "a.md -f"), ("clone", "--worktre x")],
)
def test_words_that_would_be_ignored_or_misread_are_refused(name, words):
    with pytest.raises(Refused):
        BY_NAME[name].checked(words)


@pytest.mark.parametrize(
    ("name", "words", "given"),
    [
        ("clone", "try --worktree", None),
        ("resume", "--tag=x --summarized", None),
        ("tag", "new -old", None),
        ("aside", "what does --force do?", None),
        ("name", "a - b -1", None),
        ("find", "-- --force", "--force"),
    ],
)
def test_known_flags_and_plain_text_pass(name, words, given):
    assert BY_NAME[name].checked(words) == (given or words)


@pytest.mark.thorough
def test_on_the_screen_nothing_is_taken_for_what_it_is_not(reprise, model):
    (reprise.root / "id_rsa").write_text("PRIVATE")
    (reprise.folder / "NOTES.md").symlink_to(reprise.root / "id_rsa")
    (reprise.folder / "a.py").write_text("one\ntwo\n")
    with Screen(reprise, "/skills all", columns=120) as screen:
        screen.wait("/skills takes no arguments")
        screen.press("ctrl u")
        screen.submit("/new --sandbox")
        screen.wait("/new has no option --sandbox", "› /new --sandbox")
        screen.press("ctrl u")
        screen.paste("!touch ran\n" * 14)
        screen.press("enter")
        screen.until(lambda: model.requests)
        assert model.requests[0].last == "!touch ran\n" * 14
        screen.wait("ok")
        screen.submit("/plan read @a.py:2 first")
        screen.until(lambda: 'a.py:2">\\ntwo\\n</file>' in str(model.requests[-1].messages))

        screen.submit("see @NOTES.md please")
        screen.wait(f"NOTES.md is a link to {reprise.root}/id_rsa")
        screen.submit("")
        screen.press("n")
        screen.wait("was not sent", "› see @NOTES.md please")
        assert "PRIVATE" not in str(reprise.entries())
        screen.press("enter")
        screen.wait("Send that file")
        screen.press("y")
        screen.until(lambda: any('id_rsa">' in one.last for one in model.requests))
    assert not (reprise.folder / "ran").exists()
