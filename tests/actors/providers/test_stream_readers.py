"""Streams as the less orderly servers send them, fed straight to the readers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol.content import AssistantMessage, Usage
from reprise.actors.providers import draft as drafts
from reprise.actors.providers import sse as framing
from reprise.actors.providers.attempt import Body
from reprise.actors.providers.dialects.anthropic import AnthropicReader
from reprise.actors.providers.dialects.chat import ChatReader
from reprise.actors.providers.dialects.responses import ResponsesReader
from reprise.actors.providers.failures import AttemptError
from tests.support.reply_writers import WRITERS, Answer
from tests.support.script import Call, Reply, sse

READERS = {"chat": ChatReader, "responses": ResponsesReader, "anthropic": AnthropicReader}
DONE = "data: [DONE]"
FULL = {"code": "context_length_exceeded", "message": "Why"}


def feed(pieces, api="chat"):
    reader = READERS[api]()
    body = Body(reader)
    for piece in pieces:
        body.feed(piece)
    body.end()
    reader.flush()
    return reader.draft


def read(*events, api="chat"):
    return feed([sse(*events).body.encode()], api)


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def calling(name=None, arguments=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def answer(draft):
    return AssistantMessage(blocks=draft.blocks())


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 40))
def test_framing_does_not_depend_on_line_ends_or_packets(newline, size):
    text = "é\u2028\u0085😀"
    one = json.dumps(delta(content=text), ensure_ascii=False)
    lines = [": OPENROUTER PROCESSING", "", f"data:{one}", "", "id: 4", 'data: {"choices":']
    lines += ['data: [{"delta": {"content": "!"}}]}', "", f"data: {one}", "data: [DONE]"]
    data = newline.join(lines).encode()
    draft = feed(data[at : at + size] for at in range(0, len(data), size))
    assert (answer(draft).text, draft.ending) == (f"{text}!{text}", "done")


@pytest.mark.parametrize(
    ("events", "ending"),
    [
        ([delta(content="a")], None),
        ([delta(content="a"), DONE], "done"),
        ([delta("", content="a")], None),
        ([delta("stop", content="a")], "done"),
        ([delta("length", content="a"), DONE], "length"),
        ([delta("model_length"), DONE], "window"),
    ],
)
def test_the_end_of_a_stream(events, ending):
    assert read(*events).ending == ending


A, B = '{"n": 1}', '{"n": 2}'
TWO_CALLS = {
    "no index or id": [calling("read", A, id=""), calling("read", B, id="")],
    "all at index 0": [calling("read", A, index=0, id="a"), calling("read", B, index=0, id="b")],
    "one id for both": [calling("read", A, index=0, id="a"), calling("read", B, index=1, id="a")],
    "objects": [calling("read", {"n": 1}, index=0), calling("read", {"n": 2}, index=1)],
    "encoded twice": [calling("read", json.dumps(A), index=0), calling("read", B, index=1)],
    "interleaved": [
        calling("read", A[:3], index=0, id="a"),
        calling("read", B[:3], index=1, id="b"),
        calling(None, A[3:], index=0),
        calling(None, B[3:], index=1),
    ],
    "by id alone": [
        calling("read", A[:3], id="a"),
        calling("read", B, id="b"),
        calling(None, A[3:], id="a"),
    ],
    "name repeated": [
        calling("read", A[:3], index=0, id="a"),
        calling("read", A[3:], index=0, id="a"),
        calling("read", "", index=0),
        calling("read", B, index=1),
    ],
    "a new id in each delta": [
        calling("read", A[:3], index=0, id="a"),
        calling("", A[3:], index=0, id="b"),
        calling("read", B, index=1, id="c"),
    ],
}


@pytest.mark.parametrize("style", TWO_CALLS)
def test_calls_are_told_apart(style):
    found = answer(read(*TWO_CALLS[style], delta("stop"))).calls
    assert [(one.name, one.arguments) for one in found] == [("read", {"n": 1}), ("read", {"n": 2})]


def test_a_signature_in_a_delta_of_its_own_joins_its_call():
    signed = {"google": {"thought_signature": "s"}}
    for alone in (delta(tool_calls=[{"extra_content": signed}]), delta(extra_content=signed)):
        found = answer(read(calling("read", A), alone, calling("read", B), DONE)).calls
        assert [one.opaque for one in found] == [{"extra_content": signed}, None]


@pytest.mark.parametrize(
    ("api", "event", "cause"),
    [
        ("chat", {"error": {"code": 502, "message": "Why"}, "choices": []}, "unavailable"),
        ("chat", {"choices": [{"error": {"code": 402, "message": "Why"}}]}, "quota"),
        ("chat", 'error: {"code": 400, "message": "Why"}', "other"),
        ("chat", "event: error\ndata: Why", "unavailable"),
        ("responses", {"type": "error", "code": "insufficient_quota", "message": "Why"}, "quota"),
        ("responses", {"type": "response.failed", "response": {"error": FULL}}, "overflow"),
    ],
)  # fmt: skip
def test_an_error_inside_a_stream(api, event, cause):
    with pytest.raises(AttemptError) as caught:
        read(delta(content="Some"), event, DONE, api=api)
    assert (caught.value.cause, caught.value.message) == (cause, "Why")


def test_a_garbled_event_is_not_skipped():
    with pytest.raises(AttemptError, match="garbled"):
        read(delta(content="a"), 'data: {"choices": [{"del', delta("stop"))


def test_sizes_are_bounded(monkeypatch):
    monkeypatch.setattr(framing, "MAX_EVENT_BYTES", 1000)
    monkeypatch.setattr(drafts, "MAX_CHARS", 1000)
    with pytest.raises(AttemptError, match="an event of over"):
        feed([b"data: ", *[b"x" * 100] * 20])
    with pytest.raises(AttemptError, match="its answer passed"):
        read(*[delta(content="x" * 100)] * 20)


def test_usage_in_its_several_forms():
    def usage(**report):
        return read({"choices": [], "usage": {"prompt_tokens": 10, **report}}).usage

    assert usage(completion_tokens=2, total_tokens=30).output_tokens == 20
    assert usage(prompt_cache_hit_tokens=4, cost=0.25) == Usage(
        input_tokens=10, output_tokens=0, cached_tokens=4, cost_usd=0.25
    )
    begun = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    draft = read(
        {"type": "message_start", "message": {"usage": begun}},
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 5}},
        api="anthropic",
    )
    assert draft.usage == Usage(
        input_tokens=321, output_tokens=5, cached_tokens=20, cache_write_tokens=300
    )


def test_thinking_lasts_until_the_text_begins():
    reader = ChatReader()
    for now, event in [(1, delta(reasoning="a")), (5, delta(content="b")), (9, delta(content="c"))]:
        reader.draft.now = now
        reader.take(event)
    assert reader.draft.blocks()[0].seconds == 4


@given(st.integers(1, 12))
def test_think_tags_that_open_an_answer_are_thinking(size):
    def split(text):
        pieces = (delta(content=text[at : at + size]) for at in range(0, len(text), size))
        return [(block.type, block.text) for block in read(*pieces, DONE).blocks()]

    assert split("\n<think>a < b</think>\n\nSo.") == [("thinking", "a < b"), ("text", "So.")]
    for plain in ("Use <think>a</think>", "<thin", "<table>"):
        assert split(plain) == [("text", plain)]


def variants(value):
    """`value` with each of its parts in turn replaced by something of another type."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        for other in (None, -1, "x", [[]], {"x": {}}, *variants(value[key])):
            changed = value.copy()
            changed[key] = other
            yield changed


@pytest.mark.parametrize("api", READERS)
def test_no_field_of_the_wrong_type_crashes_a_reader(api):
    scripted = Answer(Reply("a", [Call("read", {})], "b"), ["id"], "signed", (3, 2, 1))
    events = [event for event in WRITERS[api](scripted) if isinstance(event, dict)]
    answers = 0
    for changed in variants(events):
        if all(isinstance(event, dict) for event in changed):
            saved = answer(read(*changed, api=api)).model_dump_json()
            answers += bool(AssistantMessage.model_validate_json(saved).blocks)
    assert answers > 100
