"""Lets commands use the paths that Reprise gives the model, which are on no disk by those names."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress

from reprise.actors.conversation.context.messages import HISTORY_FOLDER
from reprise.actors.conversation.job_logs import JOB_LOGS
from reprise.actors.conversation.turn.mounts import SPILLED
from reprise.actors.tools.base import CallContext, ToolError

# It stops at the last folder before a glob or a variable.
_PATH = re.compile(
    rf"(?<![\w/.~}})*-])(?:{JOB_LOGS}|{SPILLED}|{HISTORY_FOLDER})"
    r"(?:/[\w-][\w.-]*+(?![*?\[{$]))*(?![\w.-])"
)
_PARENT = re.compile(r"(?<!\.)\.\.(?![\w.])")
_MAX_PATHS = 50


async def locate(command: str, context: CallContext) -> dict[str, str]:
    """The real path behind each such name in the command that stands for something.

    Permissions do not see the real paths, so no folder is given to a command that could climb out.
    """
    found = {}
    climbs = _PARENT.search(re.sub(r"""['"\\]""", "", command.replace("\\\n", "")))
    for name in list(dict.fromkeys(_PATH.findall(command)))[:_MAX_PATHS]:
        with suppress(ToolError):
            real = None if os.path.lexists(name) else await context.mounted(name)
            if real is not None and (real.is_file() if climbs else real.exists()):
                found[name] = os.path.realpath(real)
    return found


def in_command(command: str, paths: Mapping[str, str]) -> str:
    def real(found: re.Match[str]) -> str:
        if found[0] not in paths:
            return found[0]
        try:
            shlex.split(command[: found.start()])
        except ValueError:  # it is inside quotes already
            return paths[found[0]]
        return shlex.quote(paths[found[0]])

    return _PATH.sub(real, command)


def in_output(output: str, paths: Mapping[str, str]) -> str:
    """The output with the names that the model knows, and that its file tools take."""
    for name, real in sorted(paths.items(), key=lambda pair: -len(pair[1])):
        output = output.replace(real, name)
    return output
