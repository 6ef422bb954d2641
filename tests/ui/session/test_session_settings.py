import os

import pytest

from reprise.actors.settings.paths import Home
from reprise.ui.session.options import Options
from reprise.ui.session.startup import SessionSettings, Startup


@pytest.fixture
def startup(tmp_path, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(("REPRISE", "ANTHROPIC", "OPENAI"))
    ]:
        monkeypatch.delenv(name)
    for name, level in (("here", "low"), ("there", "high")):
        (tmp_path / name / ".reprise").mkdir(parents=True)
        (tmp_path / name / ".reprise/config.toml").write_text(f'thinking = "{level}"')
    options = Options(str(tmp_path / "here"), flags={"permissions": "accept-edits"})
    return Startup(Home(tmp_path / "home"), options)


def test_a_session_has_its_own_folders_settings_under_the_same_flags(startup, tmp_path):
    def seen(folder):
        setup = SessionSettings(startup, str(tmp_path / folder)).setup()
        return os.path.basename(setup.folder), setup.settings.thinking, setup.settings.permissions

    assert seen("there") == ("there", "high", "accept-edits")
    assert seen("here") == seen("gone") == ("here", "low", "accept-edits")


def test_choices_outlast_a_reload_and_pass_to_another_session_but_the_mode_does_not(startup):
    settings = SessionSettings(startup)
    settings.choices["thinking"], settings.mode = "medium", "auto"
    settings.reload()
    other = settings.for_another()
    assert (settings.values.thinking, settings.values.permissions) == ("medium", "auto")
    assert (other.values.thinking, other.values.permissions) == ("medium", "accept-edits")
    other.choices.clear()
    assert settings.values.thinking == "medium"


def test_signing_out_holds_for_sessions_of_every_folder(startup, tmp_path):
    settings = SessionSettings(startup, str(tmp_path / "there"))
    assert settings.setup().connected
    startup.signed_out = True
    assert not settings.setup().connected
