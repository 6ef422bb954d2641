"""What a session keeps from one opening to the next: its provider, its model and its sandbox."""

from reprise.actors.protocol.store import StoreQuery
from reprise.actors.runtime.message import Message, Returns, Value

ROUTE_SLOT = "route"
SANDBOX_SLOT = "sandbox"
LOCAL = "local"  # the server of the model that Reprise itself serves


class ModelRoute(Value):
    """Where a session's text goes. It holds no key: those come from the settings of the day."""

    server: str  # see `servers.identity`
    model: str = ""  # empty: it was left to the server
    provider: str | None = None  # its `[providers.NAME]` table, since two may share a server


class SandboxChoice(Value):
    """Whether the session ran in the sandbox when it was last open."""

    enabled: bool


class SavedChoices(Message):
    route: ModelRoute | None = None  # None: nothing of it has been sent anywhere from here
    sandboxed: bool = False


class ReadSavedChoices(StoreQuery, Returns[SavedChoices]):
    session: str
