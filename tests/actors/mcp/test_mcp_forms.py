"""A server's forms and the arguments of its prompts, without a server."""

import pytest
from mcp import types

from reprise.actors.mcp.elicitation import elicit
from reprise.actors.mcp.prompts import arguments_of
from reprise.actors.runtime.errors import Refused

FORM = {
    "age": {"type": "integer", "minimum": 0},
    "mail": {"type": "string", "format": "email"},
    "agree": {"type": "boolean", "default": False},
    "pet": {"type": "string", "oneOf": [{"const": "p1", "title": "Cat"}]},
    "cities": {"type": "array", "items": {"enum": ["Paris, TX", "Oslo"]}},
}


async def filled(*rounds, properties=FORM):
    schema = {"type": "object", "properties": properties, "required": ["age"]}
    asked, answers = [], iter(rounds)

    async def ask(questions):
        asked.append(questions)
        return next(answers)

    request = types.ElicitRequestFormParams(message="About you", requested_schema=schema)
    result = await elicit(request, ask)
    return result.action, result.content, asked


async def test_answers_get_their_types_and_only_wrong_ones_are_asked_again():
    first = ("NaN", "nobody", "(no answer)", "Cat", "Paris; TX, Oslo")
    action, content, asked = await filled(first, ("-", "-"), ("7",))
    expected = {"age": 7, "agree": False, "pet": "p1", "cities": ["Paris, TX", "Oslo"]}
    assert (action, content) == ("accept", expected)
    assert asked[0][0].question == "About you\nage [integer]"
    assert asked[0][2].options == ("yes", "no", "(no answer)") and asked[0][4].multiple
    assert "is not a 'email'" in asked[1][1].question and "needs an answer" in asked[2][0].question


async def test_a_form_that_is_not_filled_in_sends_nothing():
    assert (await filled(None))[:2] == ("decline", None)
    assert (await filled(*[("-1",)] * 3, properties={"age": FORM["age"]}))[:2] == ("cancel", None)
    assert (await filled(("Decline",), properties={}))[:2] == ("decline", None)
    assert (await filled(("Accept",), properties={}))[:2] == ("accept", {})


PROMPT = types.Prompt(name="p", arguments=[{"name": "city", "required": True}, {"name": "note"}])


@pytest.mark.parametrize(
    ("words", "city", "note", "rest"),
    [
        ("Oslo", "Oslo", None, ""),
        ('"New York" it\'s a=b\nand more', "New York", "it's a=b\nand more", ""),
        ('note="a b" Oslo', "Oslo", "a b", ""),
        ("a=b x=y", "a=b", "x=y", ""),
        ('note="" city=Oslo and more', "Oslo", "", "and more"),
    ],
)
def test_arguments_go_by_order_or_by_name(words, city, note, rest):
    given, left = arguments_of(PROMPT, words)
    assert (given["city"], given.get("note"), left) == (city, note, rest)


def test_a_missing_argument_is_named():
    with pytest.raises(Refused, match=r"needs city; its prompt takes city \[note\]"):
        arguments_of(PROMPT, "note=x")
