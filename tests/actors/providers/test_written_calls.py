# ruff: noqa: E501  (one case to a line)
"""Calls that a model writes as text."""

import pytest

from reprise.actors.protocol.content import ToolSpec
from reprise.actors.providers.draft import AnswerDraft
from reprise.actors.providers.request import ModelError
from reprise.actors.providers.written_calls import SENT_BACK, lift_calls
from tests.support.model_client import APIS, Chat

PROPERTIES = {
    "n": {"type": "integer"},
    "text": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "all": {"type": "boolean"},
    "items": {"type": "array"},
}
TOOLS = [ToolSpec(name="read", description="", parameters={"properties": PROPERTIES})]
JSON = '{"name": "read", "arguments": {"n": 1}}'
QWEN = "<function=read>\n<parameter=n>\n1\n</parameter>\n</function>"
INVOKE = '<invoke name="read">\n<parameter name="n">1</parameter>\n</invoke>'


def lifted(text, ending="done", kind="text", tools=TOOLS):
    draft = AnswerDraft()
    draft.write(draft.begin(kind), text)
    draft.ending = ending
    lift_calls(draft, tools)
    blocks = draft.blocks()
    said = "".join(block.text for block in blocks if block.type == kind)
    return said, [block for block in blocks if block.type == "tool_call"]


@pytest.mark.parametrize(
    ("lead", "markup", "count"),
    [
        ("", f"<tool_call>[{JSON}, {JSON}]</tool_call>", 2),
        ("Sure.\n", f"<tool_call>\n{JSON}\n</tool_call>\n<tool_call>{JSON}", 2),
        ("", QWEN, 1),
        ("I will look:\n\n", f"<tool_call>\n{QWEN}\n</tool_call>\n<tool_call>\n{QWEN}\n</tool_call>\n", 2),
        ("I will look.", f"{QWEN}\n</tool_call>", 1),
        ("As in\n```\nx = 1\n```\n", QWEN, 1),
        ("", f"<function_calls>\n{INVOKE}\n{INVOKE}\n</function_calls>", 2),
        ("", f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>", 1),
        ("", '<｜DSML｜function_calls><｜DSML｜invoke name="read"><｜DSML｜parameter name="n" string="false">1</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜function_calls>', 1),
        ("", "<tool_call>read\n<arg_key>n</arg_key>\n<arg_value>1</arg_value>\n</tool_call>", 1),
        ("", f"[TOOL_CALLS][{JSON}]", 1),
        ("", '[TOOL_CALLS]read[ARGS]{"n": 1}[TOOL_CALLS]read{"n": 1}', 2),
        ("", '<function=read>{"n": 1}</function>', 1),
        ("", '<|python_tag|>{"name": "read", "parameters": {"n": 1}}<|eom_id|>', 1),
        ("", JSON, 1),
    ],
)  # fmt: skip
def test_calls_that_are_run(lead, markup, count):
    said, calls = lifted(lead + markup)
    assert said == lead.rstrip()
    assert [(c.name, c.arguments, c.problem) for c in calls] == [("read", {"n": 1}, None)] * count


def test_the_schema_gives_values_their_types_and_text_stays_exact():
    text = "  12\n```\n<b>&amp;</b>\n"
    given = {"text": text, "all": "True", "items": '["a"]', "n": "many", "other": "7"}
    tags = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in given.items())
    (call,) = lifted(f"<function=read>\n{tags}</function>")[1]
    assert call.arguments == given | {"all": True, "items": ["a"]}


def test_an_unknown_tool_is_called_so_that_the_model_hears_of_it():
    assert [call.name for call in lifted(QWEN.replace("read", "other"))[1]] == ["other"]


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{JSON[:-3]}",
        "<tool_call>\n{'name': 'read'}\n</tool_call>",
        "<function=read><parameter=n>1",
        "<function=read><parameter=text>a<parameter=n>1</parameter></function>",
        "<function=read><parameter=n>1</parameter><parameter=n>2</parameter></function>",
        f"{QWEN}\nThe file says hello.",
        f"It looks like <tool_call>{JSON}</tool_call>",
        f"I will read it:\n{JSON}",
        f"```json\n{JSON}\n```",
        "[read(n=1)]",
        '<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"n": 1}',
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"n": 1}',
        '<|channel|>commentary to=functions.read <|message|>{"n": 1}',
        "<|tool_call>call:read{n:1}<tool_call|>",
    ],
)  # fmt: skip
def test_calls_that_are_sent_back(text):
    said, (call,) = lifted(text)
    assert (said, call.name, call.arguments, call.problem) == (text, "read", {}, SENT_BACK)


def test_a_call_in_a_cut_answer_or_in_thinking_is_never_run():
    for _, (call,) in (lifted(QWEN, ending="length"), lifted(QWEN, kind="thinking")):
        assert call.problem == SENT_BACK


@pytest.mark.parametrize(
    "text",
    [
        f"The format is:\n```xml\n{QWEN}\n```",
        f"```\n<tool_call>\n{QWEN}\n</tool_call>\n```",
        f"```\n<tool_call>{JSON}</tool_call>",
        f"~~~\n{QWEN}\n~~~",
        f"````md\n```\n{QWEN}\n```\n````",
        f"1. Like this:\r\n   ```\r\n   <tool_call>{JSON}</tool_call>\r\n   ```",
        f"Like this:\n\n    <tool_call>{JSON}</tool_call>",
        f"The log says:\n> <tool_call>{JSON}</tool_call>",
        "Write `<function=read><parameter=n>1</parameter></function>`",
        f"Send this:\n```json\n{JSON}\n```",
        "Qwen opens a call with <tool_call> and then <function=NAME>, before any read of a file.",
        '{"name": "read", "version": "1.0"}',
        '{"name": "Ada", "arguments": {}}',
        "read(n) returns the line.",
    ],
)
def test_answers_that_only_quote_a_call(text):
    assert lifted(text) == (text, [])


def test_nothing_is_a_call_where_no_tool_was_offered():
    assert lifted(QWEN, tools=[]) == (QWEN, [])


@pytest.mark.parametrize("api", APIS)
async def test_a_model_that_never_learns_fails_the_turn(model, api):
    chat = Chat(model.url, api)
    model.otherwise = "<function=read><parameter=n>1"
    for text in ("go", None, None):
        assert (await chat.ask(text)).calls[0].problem == SENT_BACK
    with pytest.raises(ModelError, match="keeps writing its tool calls as text"):
        await chat.ask(None)
