from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.conversation.prompt.history import (
    INTERRUPTED,
    NO_OUTPUT,
    message_of,
    well_formed,
)
from reprise.actors.protocol.content import (
    AssistantMessage,
    Attachment,
    ToolCall,
    ToolResult,
    UserMessage,
)
from tests.support.branches import answer, assert_well_formed, happenings, texts, tool_round, user

logs = st.lists(happenings(texts([0, 10])), max_size=8).map(lambda lists: sum(lists, []))  # noqa: RUF017


def to_messages(bodies):
    return well_formed([message for body in bodies if (message := message_of(body))])


@given(logs.flatmap(st.permutations) | logs)
def test_any_log_gives_a_well_formed_request_with_all_that_the_user_said(bodies):
    messages = to_messages(bodies)
    assert_well_formed(messages)
    said = [body for body in bodies if isinstance(body, UserMessage) and body.text.strip()]
    assert [one for one in messages if any(one is body for body in said)] == said
    assert not any("PRIVATE" in one.text or "stray" in one.text for one in messages)
    assert to_messages(messages) == messages


@given(logs)
def test_a_new_turn_leaves_the_request_before_it_as_its_prefix(bodies):
    before = to_messages([*bodies, user("one")])
    after = to_messages([*bodies, user("one"), *tool_round("out"), answer("done"), user("two")])
    assert after[: len(before)] == before


def test_a_reused_call_id_is_paired_within_its_own_round():
    asked = AssistantMessage(blocks=(ToolCall(id="0", name="ls", arguments={}),))
    first, third = (ToolResult(call="0", name="ls", text=text) for text in ("first", ""))
    messages = to_messages([user("go"), asked, first, asked, asked, third])
    results = [one.text for one in messages if isinstance(one, ToolResult)]
    assert results == ["first", INTERRUPTED, NO_OUTPUT]


def test_a_broken_answer_is_sent_only_if_the_user_went_on_from_it():
    cut = answer("half", stop="cut")
    assert [one.text for one in to_messages([user("a"), cut, cut])] == ["a"]
    assert [one.text for one in to_messages([user("a"), cut, user("b")])] == ["a", "half", "b"]


def test_attachments_come_before_the_words():
    (message,) = to_messages([user("why?", attachments=(Attachment(name="a.py", text="x = 1"),))])
    assert message.text == '<file name="a.py">\nx = 1\n</file>\n\nwhy?'
