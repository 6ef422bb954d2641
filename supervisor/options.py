"""How a supervisor is to run. A front end needs this, and none of the supervisor's code."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from reprise.actors.runtime.interpreter import python_command


@dataclass(frozen=True)
class SupervisorOptions:
    in_memory: bool = False
    stays: bool = False  # it serves, and does not end when its terminals have left
    database_wait_s: float = 30.0

    def command(self, home: Path, socket: str = "", *, kept: bool = False) -> list[str]:
        """The command that launches one. With a `socket`, it replaces the one that listened there.
        If it is `kept`, its input leads to its keeper."""
        arguments = (str(home), json.dumps(asdict(self)), socket, "kept" if kept else "")
        return python_command("reprise.supervisor.launch", *arguments)
