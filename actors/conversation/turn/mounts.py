"""Paths that the model can read but that are not in the workspace."""

from pathlib import Path, PurePosixPath

from reprise.actors.conversation.context.history_files import HistoryFiles
from reprise.actors.conversation.job_logs import JOB_LOGS
from reprise.actors.conversation.services import Services
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.tools.base import ToolError

SPILLED = "/tool_results"


def spilled_path(blob: str) -> str:
    return f"{SPILLED}/{blob}.txt"


class Mounts:
    """Finds the real file behind a job's log, a spilled result or the compacted history."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._history = HistoryFiles(services)

    async def locate(self, name: str) -> Path | None:
        path = PurePosixPath(name)
        if ".." in path.parts:
            return None
        if path.is_relative_to(JOB_LOGS):
            logs = self._services.home.job_logs(str(self._services.folder))
            return logs / path.relative_to(JOB_LOGS)
        if path.parent == PurePosixPath(SPILLED):
            return await self._copy_out(path)
        return await self._history.locate(name)

    async def _copy_out(self, path: PurePosixPath) -> Path:
        """Tools read files, so a blob is copied into the supervisor's folder, which is scratch."""
        copy = self._services.scratch / path.name
        if path.suffix != ".txt":
            raise ToolError(f"{path} does not exist")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            try:
                write_atomically(copy, await self._services.journal.blob(path.stem))
            except Refused:
                raise ToolError(f"{path} does not exist") from None
        return copy
