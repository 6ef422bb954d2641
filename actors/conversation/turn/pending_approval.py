"""A card that was waiting, in a session that is opened where no card can be shown.

It stays on record, to come back on a screen, until something takes the conversation on.
"""

from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol import conversation, plugins, recall, rewind, slash_commands
from reprise.actors.protocol.entries import Halt
from reprise.actors.runtime.message import Message


def is_parked(services: Services) -> bool:
    is_idle = services.turn_lock.holder is None and services.turn_lock.closing is None
    return is_idle and recovery.TURN in services.journal.slots


def make_way(services: Services, message: Message) -> None:
    if is_parked(services) and not _leaves_it(message):
        recovery.close_turn(services.journal, Halt(outcome="interrupted"))
        services.inbox.deliver_all()


def _leaves_it(message: Message) -> bool:
    kinds = (
        conversation.Amend,
        conversation.AwaitReady,
        conversation.HoldNotices,
        conversation.Reconfigure,
        conversation.RevokeRule,
        conversation.SetMode,
        conversation.Wind,
        slash_commands.FindPrompt,
        slash_commands.ListSlashCommands,
        slash_commands.RunSlashCommand,  # one that becomes a message makes way then
        plugins.ListPlugins,
        recall.PrepareRecall,
        rewind.PreviewMove,
        rewind.SetLabel,
        rewind.ShowChanges,
    )
    return isinstance(message, kinds)
