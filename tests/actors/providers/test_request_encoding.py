import base64

from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol.content import (
    AssistantMessage,
    Media,
    Origin,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.providers.prepared_request import Preparer
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.thinking import ThinkingChoice
from tests.support.model_client import Chat

HOME, ELSEWHERE = (Origin(api="chat", base_url=url, model="m") for url in ("a", "b"))
PICTURE = Media(blob="key", mime="image/png", name="a.png", size=1)
CHANGES = st.sampled_from(["ask", "call", "cut", "move", "refuse", "attach"])


@given(st.lists(CHANGES, max_size=15))
def test_what_is_kept_from_earlier_requests_changes_no_later_one(changes):
    preparer, messages, origin, quirks, media = Preparer(), [], HOME, Quirks(), {}
    for n, change in enumerate(changes):
        if change == "ask":
            messages.append(UserMessage(text=str(n), media=(PICTURE,)))
        elif change == "call":
            call = ToolCall(id=str(n), provider_id="repeated", name="read", arguments={})
            messages.append(AssistantMessage(blocks=(call,), origin=HOME))
            messages.append(ToolResult(call=call.id, name="read", text="done"))
        elif change == "cut":
            messages[:2] = [UserMessage(text=f"summary {n}")]
        elif change == "move":
            origin = HOME if origin is ELSEWHERE else ELSEWHERE
        elif change == "refuse":
            quirks = Quirks(media=frozenset({"image"}))
        else:
            media = {} if media else {"key": b"x"}
        terms = (ModelRequest("", messages, media=media), origin, ThinkingChoice(), quirks, None)
        assert preparer.prepare(*terms) == Preparer().prepare(*terms)


async def test_a_lone_surrogate_and_deep_arguments_are_still_sent(model):
    chat, deep = Chat(model.url, "anthropic"), {}
    for _ in range(300):
        deep = {"a": deep}
    call = ToolCall(name="read", arguments=deep)
    chat.messages += [UserMessage(text="go"), AssistantMessage(blocks=(call,))]
    chat.messages.append(ToolResult(call=call.id, name="read", text="done"))
    await chat.ask()
    assert model.requests[-1].calls[0][2] == deep
    chat.messages = [UserMessage.model_construct(text="half \ud83d")]
    await chat.ask(None)
    assert model.requests[-1].last == "half \ufffd"


async def test_a_login_in_the_address_is_sent_as_basic_authentication(model):
    await Chat(model.url.replace("//", "//me:p%40ss@")).ask()
    kind, login = model.requests[0].headers["authorization"].split()
    assert (kind, base64.b64decode(login)) == ("Basic", b"me:p@ss")
