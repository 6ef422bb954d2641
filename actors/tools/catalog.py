"""The workspace tools, in the order in which the model is told of them."""

from typing import Any

from reprise.actors.tools.apply_patch import APPLY_PATCH
from reprise.actors.tools.base import Tool
from reprise.actors.tools.delete import DELETE
from reprise.actors.tools.edit_file import EDIT_FILE, WRITE_FILE
from reprise.actors.tools.grep import GREP
from reprise.actors.tools.ls_and_glob import GLOB, LS
from reprise.actors.tools.read_file import READ_FILE
from reprise.actors.tools.webfetch import WEBFETCH

WORKSPACE_TOOLS: tuple[Tool[Any], ...] = (
    READ_FILE,
    WRITE_FILE,
    EDIT_FILE,
    APPLY_PATCH,
    DELETE,
    LS,
    GLOB,
    GREP,
    WEBFETCH,
)
