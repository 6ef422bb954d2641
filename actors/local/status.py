"""How far the preparation of a model has come, for those who wait for it."""

from typing import Literal

from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.local import Preparation


class PreparationStatus:
    def __init__(self) -> None:
        self.progress: Progress | None = None
        self.warnings: tuple[str, ...] = ()

    def show(
        self, label: str, done: int = 0, total: int = 0, unit: Literal["steps", "bytes"] = "steps"
    ) -> None:
        self.progress = Progress(label=label, done=done, total=total, unit=unit)

    def warn(self, text: str) -> None:
        self.warnings += (text,)

    def read(self) -> Preparation:
        return Preparation(progress=self.progress, warnings=self.warnings)
