"""Questions about the conversation that do not become part of it."""

from reprise.actors.conversation.context import source
from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.projection import Projection
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.context import AskAside
from reprise.actors.providers.request import ModelRequest
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.tokens import clipped, estimate

_SYSTEM = (
    "You are a coding agent, and below is a record of your conversation with the user. They have "
    "stepped aside from it to ask you something. You have no tools now, and the work does not go "
    "on from your reply. Answer briefly, in the user's language, and say so if you do not know."
)
_ASKED = {
    "summary": "Summarise this conversation for me: the goal, what is done, and what is left.",
    "recap": "I am back after a break. In three short sentences at most, and with no heading, say "
    "where the work stands and what the next step is.",
}
_RECAP_READS_TOKENS = 8000  # nobody asked for it, so it should be cheap


def aside_request(view: Projection, budget: Budget, asked: AskAside) -> ModelRequest:
    question = " ".join(filter(None, (_ASKED.get(asked.kind), asked.text.strip())))
    if not question:
        raise Refused("usage", "there is no question: /aside what does this error mean?")
    room = budget.input * 9 // 10 - estimate(_SYSTEM + question) - 40
    if room < budget.input // 4:
        raise Refused("invalid", "that question is too long for this model's window")
    if asked.kind == "recap":
        room = min(room, _RECAP_READS_TOKENS)
    record = "".join(source.plain(item.entry, item.message) for item in (*view.head, *view.items))
    if not record and asked.kind != "question":
        raise Refused("invalid", "nothing has been said yet")
    record = clipped(record, room, "there is no room for them")
    text = f"<conversation>\n{record}</conversation>\n\n{question}"
    return ModelRequest(
        system=_SYSTEM,
        messages=[UserMessage(text=text)],
        max_output_tokens=min(budget.reserve, 4096),
        thinking="off",
    )
