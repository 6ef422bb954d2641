"""The summary of a branch that the user leaves, for the branch that they go to."""

import trio

from reprise.actors.conversation.context import transcript
from reprise.actors.conversation.context.budget import ASSUMED_WINDOW
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.providers.request import ModelError, ModelRequest
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import head_and_tail
from reprise.actors.text.tokens import clipped

_SYSTEM = (
    "Below is a branch of a conversation between a user and a coding agent. The user is leaving it "
    "for another branch, where the agent will know nothing of it but what you write. Say what was "
    "tried, what was learnt, and what failed and why. Keep exact names, paths and error messages. "
    "Write at most 300 words, in the user's language, and nothing but the summary."
)
_ENTRY_CHARS = 6000
_MOST_ENTRIES = 5000


async def summarise(services: Services, connection: ModelConnection, tip: str, count: int) -> str:
    """Summarise the `count` entries that end at `tip`."""
    page = await services.call_store(ReadHistory(tip=tip, limit=min(count, _MOST_ENTRIES)))
    use = services.publisher.state.context
    window = (use.window if use else None) or ASSUMED_WINDOW

    def record() -> str:
        texts = (transcript.history_text(entry) for entry in page.entries)
        whole = "".join(head_and_tail(text, _ENTRY_CHARS, "too long") for text in texts)
        return clipped(whole, window // 2, "there is no room for them")

    request = ModelRequest(
        system=_SYSTEM,
        messages=[UserMessage(text=f"<branch>\n{await trio.to_thread.run_sync(record)}</branch>")],
        max_output_tokens=min(window // 4, 2048),
        thinking="off",
    )
    services.publisher.update(progress=Progress(label="summarising the branch"))
    try:
        answer = await (await connection.model()).complete(request)
    except ModelError as error:
        services.journal.pay_for(error.discarded)
        raise Refused("invalid", f"the summary failed: {error} · nothing rewound") from None
    finally:
        services.publisher.update(progress=None)
    services.journal.pay_for(answer)
    if not answer.text.strip():
        raise Refused("invalid", "the summary came back empty · nothing rewound")
    return answer.text.strip()
