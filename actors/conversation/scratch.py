"""Where a conversation keeps files, so that they go when its session is deleted."""

from pathlib import Path

from reprise.actors.conversation.core import Core
from reprise.actors.settings import session_files


def owner(core: Core) -> str:
    """The session that the user knows: a subagent's files are its parent's."""
    return core.delegation.parent if core.delegation else core.session


def folder(core: Core) -> Path:
    return session_files.scratch(core.home.runs / core.run, owner(core))
