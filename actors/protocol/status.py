"""The one word that every list shows for a session. `reprise sessions` loads this, so it imports
no library."""

from dataclasses import dataclass
from typing import Literal

from reprise.actors.text.figures import clock_time

# background: no turn runs, but the model will be woken when a command of its ends.
# stopped: by the user, or left with a message that has no answer.
Phase = Literal[
    "working",
    "waiting_for_you",
    "waiting_until",
    "background",
    "cut_off",
    "failed",
    "stopped",
    "done",
]
UNDER_WAY: tuple[Phase, ...] = ("working", "waiting_for_you", "waiting_until", "background")


@dataclass(frozen=True)
class Status:
    phase: Phase = "done"
    until: float | None = None  # in Unix time, while the phase is `waiting_until`

    @property
    def label(self) -> str:
        if self.until is not None:
            return f"waiting until {clock_time(self.until)}"
        return "in background" if self.phase == "background" else self.phase.replace("_", " ")


def status_of(ending: Phase, work: Status | None, *, has_owner: bool) -> Status:
    """`ending` is how the last turn of its branch ended, and `work` is what it was last known to
    be doing. Work that no living supervisor holds was cut off."""
    if work is None:
        return Status(ending)
    return Status("cut_off") if work.phase in UNDER_WAY and not has_owner else work
