"""The first task in the manual works as it is written."""

import re

import pytest

from tests.support.manual import page
from tests.support.walkthroughs import first_task


@pytest.mark.programs
def test_the_first_task_is_fixed_undone_and_handed_over(reprise, model):
    shown = {}
    first_task(reprise, model, lambda name, screen: shown.update({name: screen.text}))
    assert list(shown) == re.findall(r"\((\w+)\.png\)", page("getting-started.md"))
    assert "main goes back 1 commit" in shown["undo"]
    assert "passed in round 2" in shown["goal"]
    assert not any(str(reprise.root) in text for text in shown.values())
