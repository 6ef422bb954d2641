"""Giving back the process of an idle conversation, so that nobody can tell afterwards.

The store has nearly all of a conversation. What a part holds only in memory, and must not forget,
it names in `KEPT`. Those values go to the supervisor, and come back with the next process.
"""

import pickle
from collections.abc import Sequence
from typing import Any, Protocol

from reprise.actors.conversation import unfinished
from reprise.actors.conversation.core import Core

_LIFELONG_TASKS = 2  # the journal's and the publisher's


class Keeping(Protocol):
    @property
    def KEPT(self) -> tuple[str, ...]: ...


def is_idle(core: Core) -> bool:
    """Nothing runs, waits or is unsaved, and nothing outside depends on this very process."""
    state, settings = core.publisher.state, core.settings
    is_working = state.busy or core.floor.holder or len(core.nursery.child_tasks) > _LIFELONG_TASKS
    holds = state.jobs or state.cards or core.inbox.letters or unfinished.TURN in core.journal.slots
    is_tied = core.delegation or settings.hooks or settings.local
    return core.journal.is_saved and not (is_working or holds or is_tied)


def pack(parts: Sequence[Keeping]) -> bytes:
    return pickle.dumps([{name: getattr(part, name) for name in part.KEPT} for part in parts])


def unpack(parts: Sequence[Keeping], repose: bytes) -> None:
    kept: list[dict[str, Any]] = pickle.loads(repose)  # it has been nowhere but in the supervisor
    for part, values in zip(parts, kept, strict=True):
        vars(part).update(values)
