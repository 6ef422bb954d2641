"""From a finished draft to an answer, or to the reason why it is none."""

from reprise.actors.protocol.content import AssistantMessage, Thinking
from reprise.actors.providers.draft import AnswerDraft
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.written_calls import SENT_BACK, lift_calls

MOST_SENT_BACK = 3  # answers in a row whose calls were written as text


def answer_of(
    draft: AnswerDraft, request: ModelRequest, receipt: AssistantMessage
) -> AssistantMessage:
    """`receipt` has the answer's origin and usage, and no blocks. Raises `AttemptError`."""
    if draft.refusal is not None:
        raise AttemptError("refusal", draft.refusal, discarded=receipt)
    lift_calls(draft, request.tools)
    blocks = draft.blocks()
    if all(isinstance(block, Thinking) for block in blocks):
        if draft.ending == "window":
            raise AttemptError("overflow", "the context window filled up before the answer began")
        spent = draft.ending == "length" and draft.usage and draft.usage.output_tokens > 1
        if not blocks and not spent:
            raise AttemptError("empty", "the reply was empty")
    stop = "length" if draft.ending in ("length", "window") else "done"
    answer = receipt.model_copy(update={"blocks": blocks, "stop": stop})
    if _is_sent_back(answer) and _never_learns(request):
        why = (
            "the model keeps writing its tool calls as text. "
            "Turn on the server's tool-call parser for this model, or choose another model"
        )
        raise AttemptError("other", why, discarded=receipt)
    return answer


def _is_sent_back(answer: AssistantMessage) -> bool:
    return any(call.problem == SENT_BACK for call in answer.calls)


def _never_learns(request: ModelRequest) -> bool:
    answers = [one for one in request.messages if isinstance(one, AssistantMessage)]
    return sum(map(_is_sent_back, answers[-MOST_SENT_BACK:])) == MOST_SENT_BACK
