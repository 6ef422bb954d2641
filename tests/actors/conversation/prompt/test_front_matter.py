"""Front matter, and quoting in Markdown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import Unusable, literal
from reprise.ui.session.commands.results import plainly


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        ("description: Use when: asked\n  or told", {"description": "Use when: asked or told"}),
        ("argument-hint: [pr] [who]", {"argument-hint": "[pr] [who]"}),
        ("argument-hint: [message]", {"argument-hint": "[message]"}),
        ("Name: 007\nx: 'it''s' # why", {"name": "007", "x": "it's"}),
        ("name: !!python/object/apply:os.abort no", {"name": "no"}),
        ("a: &a [x, x]\nb: &b [*a, *a]", {"a": "&a [x, x]", "b": "&b [*a, *a]"}),
        ("name: 茶 😀\nhint: [é]", {"name": "茶 😀", "hint": "[é]"}),
        ("# nothing", {}),
    ],
)
def test_front_matter_as_people_write_it(source, fields):
    assert front_matter.split(f"---\n{source}\n---\nbody\n---\nmore") == (fields, "body\n---\nmore")


@given(st.text("ab:-[]{}'\"&*!|>#%\\ \n\t\x00\x85é?", max_size=60))
def test_any_front_matter_is_read_or_refused(source):
    try:
        fields, _ = front_matter.split(f"---\n{source}\n---\nbody")
    except Unusable as error:
        assert "front matter" in str(error)
    else:
        assert all(isinstance(value, str) for value in fields.values())


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)))
def test_others_text_survives_a_listing(text):
    assert plainly(f"**{literal(text)}**") == text
