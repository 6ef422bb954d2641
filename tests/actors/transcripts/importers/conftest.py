import pytest


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder of the test's own, and no variable that leads to another."""
    leads = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME", "OPENCODE_DB")
    for name in (*leads, "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path
