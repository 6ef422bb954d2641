"""All that a page may ask for. Nothing that it sends is passed on to the gateway as it is."""

import json
import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import first_problem
from reprise.actors.settings.schema import Mode
from reprise.actors.text.safe_text import clean_json

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)

Name = Annotated[str, Field(max_length=200)]
Words = Annotated[str, Field(max_length=100_000)]
DraftId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}\.[a-z0-9-]{1,60}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", val_json_bytes="base64")


class Numbered(BaseModel):
    id: int = Field(ge=0, lt=2**53)


class Ask(_Strict, Numbered):
    pass


class Show(Ask):
    """`session` None is the one that the view was started on, and "new" a new one."""

    do: Literal["show"]
    session: Name | None = None
    tip: Name | None = None  # the last entry that the page has
    unsaved: bool = False  # it has no message yet, so the store has never heard of it
    move: bool = False  # if its folder is gone, it may go on in the server's


class ReadSessions(Ask):
    do: Literal["sessions"]
    words: str = Field(default="", max_length=500)
    everywhere: bool = False
    limit: int = Field(default=50, ge=1, le=1000)


class ReadDrafts(Ask):
    do: Literal["drafts"]
    scopes: frozenset[Name]
    known: frozenset[DraftId] = frozenset()


class KeepDrafts(Ask):
    do: Literal["keep"]
    changes: dict[DraftId, str | None]


class Bye(Ask):
    do: Literal["bye"]


class InSession(Ask):
    """It names the session that the user saw, and is refused if another is on show by now."""

    session: Name


class ReadOlder(InSession):
    do: Literal["older"]
    before: Name


class ReadImage(InSession):
    do: Literal["image"]
    blob: Name


class ReadJobs(InSession):
    do: Literal["jobs"]
    job: Name | None = None


class ReadRunning(InSession):
    do: Literal["running"]
    owner: Name | None = None  # the session whose card is wanted, in place of the list
    count_changes: bool = False


class ReadFiles(InSession):
    do: Literal["files"]
    before: str = Field(max_length=1000)  # the text before the cursor


class ReadExport(InSession):
    do: Literal["export"]
    format: Literal["md", "html", "jsonl"]


class Act(InSession):
    """It changes something, so it is carried out once however often it is sent."""


class File(_Strict):
    name: Name
    data: bytes


class Send(Act):
    do: Literal["send"]
    text: str = Field(max_length=1_000_000)
    pasted: tuple[Annotated[int, Field(ge=0)], ...] = ()  # where its pasted `!`, `/` and `@` are
    links: tuple[str, ...] = ()  # the real paths of risky links that the user has agreed to send
    key: str = Field(default="", max_length=100)  # it names the message across reloads and restarts
    again: bool = False  # an earlier page or server may have had it already
    steer: bool = True
    files: tuple[File, ...] = Field(default=(), max_length=8)


class RunCommand(Act):
    """From a button. Nothing in its line is a mention."""

    do: Literal["command"]
    line: Words = Field(pattern="^/[a-z]")
    agreed: Name = ""  # the digest of the question that this command asked, once the user agrees


class CardReply(Act):
    do: Literal["answer"]
    owner: Name | None = None  # the card's session, if it is answered from the overview
    card: Name
    choice: Literal["once", "session", "project", "sandboxed", "reject"]
    mode: Mode | None = None
    plan: str | None = None
    reason: Words = ""
    answers: tuple[Words, ...] = Field(default=(), max_length=100)

    @property
    def answer(self) -> AnswerCard:
        return AnswerCard(**self.model_dump(include={*AnswerCard.model_fields}))


class ChooseMode(Act):
    do: Literal["mode"]
    mode: Mode


class EndJob(Act):
    do: Literal["stop_job"]
    job: Name


class Press(Act):
    do: Literal["stop", "withdraw", "background", "take_over", "reload"]


Request = (
    Show
    | ReadSessions
    | ReadDrafts
    | KeepDrafts
    | Bye
    | ReadOlder
    | ReadImage
    | ReadJobs
    | ReadRunning
    | ReadFiles
    | ReadExport
    | Send
    | RunCommand
    | CardReply
    | ChooseMode
    | EndJob
    | Press
)
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="do")])


def mended(text: str) -> str:
    """A browser's strings can hold half of a surrogate pair, which pydantic does not parse."""
    if _SURROGATE.search(text):
        with suppress(ValueError, RecursionError):
            return json.dumps(clean_json(json.loads(text)))
    return text


def number_of(text: str) -> int | None:
    try:
        return Numbered.model_validate_json(text).id
    except ValidationError:
        return None


def parse(text: str) -> Request:
    try:
        return _REQUEST.validate_json(text)
    except ValidationError as error:
        raise Refused("invalid", first_problem(error)) from None
