"""Build output that was built again since a turn, and so should not stop its undo or revert."""

from pathlib import Path

from reprise.actors.conversation.features.rewind.steps import MoveSteps, PathSteps
from reprise.actors.runtime.files import is_within
from reprise.actors.settings.credentials import is_credential
from reprise.actors.tools.states import read_state
from reprise.actors.tracing.ignored import IgnoreRules


def leave_rebuilt(root: str, steps: MoveSteps) -> None:
    """Take out the ignored files that only commands wrote, and that others have changed. Blocks."""
    rules = IgnoreRules(root)

    def is_rebuilt(history: PathSteps) -> bool:
        path = history.start or history.path
        if history.by_tool or not is_within(path, root) or path == root or "/.git/" in path:
            return False
        states = [state for step in history.steps for state in step]
        if any(one.kind == "folder" for one in states) or is_credential(path):
            return False
        if not rules.is_ignored(path):
            return False
        try:
            now = read_state(Path(path)).state
        except OSError:
            return False
        return now != history.wanted and (now != states[0] or states[1:-1:2] != states[2::2])

    steps.rebuilt = [history.path for history in steps.paths if is_rebuilt(history)]
    left = set(steps.rebuilt)
    steps.paths = [history for history in steps.paths if history.path not in left]
