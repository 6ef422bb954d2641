"""What the command line asked of a front end."""

from dataclasses import dataclass, field
from typing import Any, Literal

_MAX_ATTEMPTS = 8


@dataclass(frozen=True)
class Options:
    folder: str
    message: str = ""
    files: tuple[str, ...] = ()
    front: Literal["print", "line", "rpc"] | None = None  # None: the full screen, given a terminal
    json: bool = False
    how: Literal["new", "latest", "existing", "chosen", "fork", "pick"] = "new"
    reference: str = ""
    name: str | None = None
    in_memory: bool = False
    detach: bool = False
    summarized: bool = False
    worktree: bool = False
    until: str | None = None
    output_schema: str | None = None  # as JSON
    signs_in: bool = False  # the full screen asks how to connect a model, and then leaves
    attempts: tuple[str, ...] = ()  # the model of each, as `attempt_models` gives them
    flags: dict[str, Any] | None = None  # those that are settings
    # Filled as sessions are opened, so that their worktrees can be looked at on leaving.
    opened_folders: set[str] = field(default_factory=set, compare=False)


def attempt_models(word: str) -> tuple[str, ...]:
    """The model of each attempt, from a number or from names with commas between them. An empty
    name stands for the session's own. Raises `ValueError`."""
    models = tuple(name.strip() for name in word.split(","))
    if word in map(str, range(1, _MAX_ATTEMPTS + 1)):
        return ("",) * int(word)
    if 1 < len(models) <= _MAX_ATTEMPTS and all(len(name.split()) == 1 for name in models):
        return models
    raise ValueError(f"give 1 to {_MAX_ATTEMPTS} attempts, or their models joined by commas")
