"""Finding earlier conversations: by their words in the store, by meaning in the recall actor."""

from pydantic import Field

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.hits import Hit, Matches, MessageQuote
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import History, StoreQuery, StoreWrite
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.settings.schema import SessionRecall


class SearchResults(Message):
    matches: Matches


class RecallScope(Value):
    """Whose recall it is. The store judges from this what may be embedded and recalled."""

    home: str
    session: str
    folder: str
    everywhere: bool
    server: str | None = None  # only the sessions that are held with it; None is all
    imported: bool = False  # with a `server`: also those that were imported, and have none yet


class SearchSessions(StoreQuery, Returns[SearchResults]):
    words: str
    folder: str | None = None  # its whole project; None is every project
    limit: int = Field(default=50, ge=1, le=1000)
    in_context: str | None = None  # leave out this entry, and its session's later ones
    requester: str | None = None  # that session
    scope: RecallScope | None = None  # of a model's search; the user's own sees everything


class Hits(Message):
    hits: tuple[Hit, ...]


class ReadHits(StoreQuery, Returns[Hits]):
    session: str
    hits: tuple[int, ...]
    words: str
    chars: int = 400
    redacted: bool = False


class Surroundings(Message):
    info: SessionInfo
    said: tuple[MessageQuote, ...]  # in order, the entry itself among them


class ReadSurroundings(StoreQuery, Returns[Surroundings]):
    """An entry with those before and after it, redacted, in about `chars` characters. One that
    the scope does not admit is refused as if it were missing."""

    scope: RecallScope
    entry: str
    words: str  # which part to give of an entry that is too long
    chars: int


class ReadUnquoted(StoreQuery, Returns[History]):
    """Those of `entries` that have lost an excerpt to a deletion, as they are now."""

    entries: tuple[str, ...]


class PrepareRecall(Command, Returns[Done]):
    """A prompt may be coming, so this is the time to load the model. It is answered at once."""

    read_only = True


# For the recall actor.


class RecallRequester(Value):
    scope: RecallScope
    settings: SessionRecall
    environment: bytes = Field(repr=False)  # see `pack_environment`


class LoadRecall(Message, Returns[Done]):
    """Load all that `Recall` needs."""

    requester: RecallRequester


class Backfill(Message, Returns[Done]):
    """Embed what the requester could recall, and has no vectors yet."""

    requester: RecallRequester


class Stretch(Value):
    """The part of a message that one vector stands for, or that is to be quoted."""

    entry: int
    start: int
    text: str = ""
    vector: bytes | None = None


class Candidate(Value):
    stretch: Stretch
    score: float


class Candidates(Message):
    found: tuple[Candidate, ...] = ()  # the best first
    min_score: float = 0  # those below it are not close enough
    cold: bool = False  # nothing was looked for: send `LoadRecall`


class Recall(Message, Returns[Candidates]):
    """Find the messages that are closest to the prompt in meaning."""

    requester: RecallRequester
    prompt: str


# For the store.


class SensitiveMark(Message):
    mark: str | None


class CheckSensitive(StoreQuery, Returns[SensitiveMark]):
    scope: RecallScope


class FindRelated(StoreQuery, Returns[Candidates]):
    """Find the messages that have enough of the prompt's words."""

    scope: RecallScope
    prompt: str
    limit: int


class Backlog(Message):
    sessions: tuple[str, ...]  # the newest first


class FindUnembedded(StoreQuery, Returns[Backlog]):
    scope: RecallScope
    model: str


class Unembedded(Message):
    stretches: tuple[Stretch, ...] = ()  # one that a fork shares may have its vector already
    after: int = 0
    up_to: int = 0  # equal to `after` when there is no more


class ReadUnembedded(StoreQuery, Returns[Unembedded]):
    home: str
    session: str
    model: str


class SaveVectors(StoreWrite, Returns[Done]):
    session: str
    model: str
    batch: Unembedded
    signs: bytes  # one signature for each stretch


class Signatures(Message):
    entries: bytes  # 64-bit sequence numbers, little-endian
    signs: bytes
    last: int
    more: bool


class ReadSignatures(StoreQuery, Returns[Signatures]):
    scope: RecallScope
    model: str
    after: int


class Vectors(Message):
    stretches: tuple[Stretch, ...]


class ReadVectors(StoreQuery, Returns[Vectors]):
    """Of the first `limit` of the entries that are not the session's own."""

    session: str
    model: str
    entries: tuple[int, ...]
    limit: int


class Exchange(Value):
    """A prompt and its answer."""

    hit: int
    info: SessionInfo
    said: tuple[MessageQuote, ...]
    abandoned: bool


class Exchanges(Message):
    exchanges: tuple[Exchange, ...]


class ReadExchanges(StoreQuery, Returns[Exchanges]):
    """Those around the first `limit` of the stretches that may be recalled, each once."""

    scope: RecallScope
    stretches: tuple[Stretch, ...]
    known: frozenset[str]
    limit: int
