"""A card that was waiting, in a session that is opened where no card can be shown.

It stays on record, to come back on a screen, until something takes the conversation on.
"""

from reprise.actors.conversation import unfinished
from reprise.actors.conversation.core import Core
from reprise.actors.protocol import conversation, knowledge, plugins, recall, rewind
from reprise.actors.protocol.entries import Halt
from reprise.actors.runtime.message import Message


def is_parked(core: Core) -> bool:
    is_idle = core.floor.holder is None and core.floor.closing is None
    return is_idle and unfinished.TURN in core.journal.slots


def make_way(core: Core, message: Message) -> None:
    if is_parked(core) and not _leaves_it(message):
        unfinished.close_turn(core.journal, Halt(outcome="interrupted"))
        core.inbox.deliver_all()


def _leaves_it(message: Message) -> bool:
    kinds = (
        conversation.Amend,
        conversation.AwaitReady,
        conversation.HoldNotices,
        conversation.Reconfigure,
        conversation.RevokeRule,
        conversation.SetMode,
        conversation.Wind,
        knowledge.FindPrompt,
        knowledge.ListSlashCommands,
        knowledge.RunSlashCommand,  # one that becomes a message makes way then
        plugins.ListPlugins,
        recall.PrepareRecall,
        rewind.PreviewMove,
        rewind.SetLabel,
        rewind.ShowChanges,
    )
    return isinstance(message, kinds)
