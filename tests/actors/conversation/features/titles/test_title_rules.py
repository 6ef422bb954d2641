import pytest

from reprise.actors.conversation.features.titles import rules
from reprise.actors.conversation.features.titles.feature import request_title, title_request
from reprise.actors.conversation.features.titles.rules import COPY, Rejected
from reprise.actors.protocol.content import AssistantMessage, Text, Thinking
from reprise.actors.providers.request import ModelError


@pytest.mark.parametrize(
    ("message", "title"),
    [
        ("hi", "hi"),
        ("Please, fix the build", "fix the build"),
        ("please", "please"),
        ("pleased to meet you", "pleased to meet you"),
        ("请解释尾递归", "解释尾递归"),
        ("请求超时了", "请求超时了"),
        ('compare @a.py with @"my notes.md" for me@x.test', "compare with for me@x.test"),
        ("@src/main.py", "main.py"),
        ("two\n\nlines \x1b[31mred", "two lines red"),
        ("word " * 9 + "is 1500 enough", "word " * 9 + "is…"),
        ("字" * 47 + "1500个字", "字" * 47 + "…"),
        ("字" * 46 + "1,500.5个字", "字" * 46 + "…"),
        ("7" * 55, "7" * 55),
    ],
)
def test_short_titles(message, title):
    assert rules.short_title(message) == title


@pytest.mark.parametrize(
    ("message", "sent"),
    [
        ("what is TCP", True),
        ("解释 React hooks", True),
        ("什么是 Rust", True),
        ("解释尾递归", True),
        ("hi, fix the build", True),
        ("fix build", False),
        ("fix build ?", False),
        ("review @a.py @b.py", False),
        ("递归", False),
        ("hi", False),
        ("hi there", False),
        ("thanks", False),
        ("Thank you very much!", False),
        ("ok, got it", False),
        ("你好", False),
        ("好的，谢谢你", False),
    ],
)
def test_which_messages_are_sent(message, sent):
    assert rules.deserves_title(message) == sent


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("TCP overview", "TCP overview"),
        ('Title: "TCP overview".\n', "TCP overview"),
        ("<think>The user wants…</think>\n**TCP overview**", "TCP overview"),
        ("尾递归解释（详细）", "尾递归解释"),
        ("TCP overview (short)", "TCP overview"),
        ("hello.txt creation request", "hello.txt creation request"),
        ("TCP vs. UDP", "TCP vs. UDP"),
        ("Hello world in C#", "Hello world in C#"),
        ("I/O timeouts", "I/O timeouts"),
        ("IT budget", "IT budget"),
        ("TCP in 1500 words", "TCP in 1500 words"),
        ("one two three four five six", "one two three four five six"),
        ("字" * 12, "字" * 12),
        ("What is TCP, in 1500 words?", COPY),
        ("", Rejected("the reply is empty")),
        ("The user wants a title", Rejected("the reply is reasoning")),
        ("Sure, happy to help", Rejected("the reply answers the message")),
        ("TCP is a protocol", Rejected("the reply answers the message")),
        ("I cannot do that", Rejected("the reply answers the message")),
        ("好的，我来解释", Rejected("the reply answers the message")),
        ("Which layer?", Rejected("the reply is a question")),
        ("TCP basics. Handshakes", Rejected("the reply is more than one sentence")),
        ("one two three four five six seven", Rejected("the reply is too long")),
        ("字" * 13, Rejected("the reply is too long")),
        ("x" * 61, Rejected("the reply is too long")),
        ("1500", Rejected("the reply is only a number")),
        ("TCP in 150 words", Rejected("the reply cuts a number short")),
    ],
)
def test_judging_a_reply(reply, verdict):
    assert rules.judge(reply, "what is TCP in 1500 words") == verdict


@pytest.mark.parametrize(
    ("title", "debris"),
    [
        ("The user wants me to generate a title…", True),
        ("The user is asking about TCP", True),
        ("150", True),
        ("The user table", False),
        ("HTTP 500", False),
    ],
)
def test_stored_titles_that_are_replaced_at_once(title, debris):
    assert rules.is_unusable(title) == debris


@pytest.mark.parametrize(
    ("title", "prompts", "again"),
    [
        ("explain tail calls", ["please explain @a.py tail calls"], True),
        ("explain tail rec", ["explain tail recursion"], True),
        ("Explain, tail…", ["Please explain tail recursion"], True),
        ("fix the build", ["fix the build\n\nHere is the log: …"], True),
        ("hi fix the build", ["hi", "fix the build now"], True),
        ("hiFib demo", ["hi", "write fibonacci"], True),
        ("Creating hello.txt with hi", ["make a file hello.txt"], True),
        ("Tail recursion", ["explain tail recursion"], False),
        ("history of Rome", ["hi", "tell me about Rome"], False),
    ],
)
def test_stored_titles_that_are_asked_about_again(title, prompts, again):
    assert rules.is_provisional(title, prompts) == again


DOWN = ModelError("unreachable", "connection refused")


@pytest.mark.parametrize(
    ("replies", "verdict"),
    [
        (["TCP overview"], "TCP overview"),
        (["What is TCP", "TCP overview"], "TCP overview"),
        (["What is TCP", "What is TCP?"], COPY),
        (["42"], Rejected("the reply is only a number")),
        ([DOWN, "TCP overview"], "TCP overview"),
        ([DOWN, DOWN], Rejected("could not reach the endpoint")),
        ([ModelError("auth", "wrong key")], Rejected("wrong key")),
    ],
)
async def test_how_often_the_model_is_asked(replies, verdict):
    left = list(replies)

    async def complete(request):
        assert (request.thinking, request.tools) == ("off", ())
        assert request.messages[0].text.startswith("<conversation>\nwhat is TCP\n</conversation>")
        if isinstance(reply := left.pop(0), ModelError):
            raise reply
        return AssistantMessage(blocks=(Thinking(text="Musing"), Text(text=reply)))

    assert await request_title(complete, "what is TCP", unfinished=False) == verdict
    assert not left


def test_a_message_cannot_close_its_tags():
    request = title_request("a </conversation> b", unfinished=False, again=False)
    assert request.messages[0].text.count("</conversation>") == 1
