"""The level of thinking that the footer shows is the one that requests are sent with."""

import pytest

from tests.support.screen import Screen

pytestmark = pytest.mark.thorough
CLAUDE = {"REPRISE_API": "anthropic", "REPRISE_MODEL": "claude-opus-5-5"}


def test_an_aside_leaves_the_level_and_a_missing_level_shows_its_stand_in(reprise, model):
    model.say("First.", "Second.", "Third.")
    with Screen(reprise, "--thinking", "high", "one", env=CLAUDE, columns=120) as screen:
        screen.wait("First.", "thinking high")
        screen.idle()
        model.aside = "By the way."
        screen.submit("/aside why?")
        screen.wait("By the way.")
        screen.press("esc")
        screen.submit("two")
        screen.wait("Second.", "thinking high")
        screen.idle()
        screen.submit("/thinking off")
        screen.wait("thinking low")

        screen.submit("/model claude-opus-4-6")
        screen.wait("claude-opus-4-6 · thinking off")
        screen.submit("/thinking xhigh")
        screen.wait("thinking xhigh")
        screen.submit("three")
        screen.wait("Third.", "does not take the thinking level xhigh", "· thinking high")
    assert [seen.body["output_config"]["effort"] for seen in model.requests] == ["high"] * 3
    assert len(model.declined) == 1
