"""Which plugin serves a subagent that has a worktree."""

from types import SimpleNamespace

import pytest

from reprise.actors.conversation.features.plugins.isolated import needs_own, server_in_worktree
from reprise.actors.protocol.conversation import Isolation
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.plugins import McpServer


def test_a_server_is_given_the_worktree_in_place_of_the_checkout(tmp_path):
    own = tmp_path / "app.worktrees/x"
    services = SimpleNamespace(folder=own, isolation=Isolation(folder=str(own), checkout="/app"))
    args = ("/app", "--db=/app/a.db", "file:///app", "/apple", "/srv/app", "/app.worktrees/y")
    server = McpServer(command="bin/serve", args=args, env={"PATHS": "/a:/app"}, cwd="/app/web")
    moved = server_in_worktree(services, server)
    assert moved.args == (str(own), f"--db={own}/a.db", f"file://{own}", *args[3:])
    assert (moved.cwd, moved.env) == (f"{own}/web", {"PATHS": f"/a:{own}"})
    assert moved.command == "/app/web/bin/serve"


@pytest.mark.parametrize(
    ("plugin", "is_confined"),
    [(McpServer(url="http://localhost:1"), False), (McpServer(command="a"), True), ("a.py", True)],
)
def test_one_that_cannot_start_in_the_worktree_only_reads(plugin, is_confined):
    services = SimpleNamespace(environment={}, is_confined=is_confined)
    assert not needs_own(services, plugin, only_reads=True)
    assert not needs_own(services, McpServer(url="https://tracker.example"), only_reads=False)
    with pytest.raises(Refused, match="own checkout"):
        needs_own(services, plugin, only_reads=False)
