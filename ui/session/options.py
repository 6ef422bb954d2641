"""What the command line asked of a front end."""

from dataclasses import dataclass, field
from typing import Any, Literal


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
    flags: dict[str, Any] | None = None  # those that are settings
    # Filled as sessions are opened, so that their worktrees can be looked at on leaving.
    opened_folders: set[str] = field(default_factory=set, compare=False)
