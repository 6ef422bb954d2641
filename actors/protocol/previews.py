"""Messages for previewing an undo or a rewind without opening the session, which would write."""

from reprise.actors.protocol.conversation import BootConversation, Setup
from reprise.actors.protocol.gateway import SupervisorRequest
from reprise.actors.protocol.rewind import Preview, PreviewMove
from reprise.actors.runtime.message import Returns

# The slots of work that is finished when the session is next opened, and that can alter a preview.
UNSETTLED = frozenset({"restoring", "watches", "spools", "inbox", "isolated_changes"})


class PreviewSaved(SupervisorRequest, Returns[Preview]):
    """Preview a move of the session as it is saved, against the files of `setup.folder`."""

    session: str
    setup: Setup
    command: PreviewMove


class BootPreview(BootConversation):
    """Starts a conversation actor that holds no lease, and answers only `PreviewMove`."""
