import re

from reprise.actors.protocol.content import AssistantMessage, Origin, Usage, totals_of
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Totals
from reprise.ui.session.commands.usage import attributed
from tests.support.screen import Screen
from tests.support.script import call


def test_titles_subagents_and_other_branches_count_under_their_model(reprise, model):
    model.say(call("task", description="look about"), "The report.", "First answer.", "Second.")
    with Screen(reprise, rows=40, columns=100) as screen:
        screen.submit("have a look at it")
        screen.wait("First answer.", "A title")
        screen.submit("/model bigger")
        screen.wait("uses bigger")
        screen.submit("and again")
        screen.wait("Second.")
        screen.idle()
        screen.submit("/undo")
        screen.wait("Undid")
        screen.submit("/usage")
        screen.wait("Session ")
        counts = re.findall(r"^  (\w+) +(\d+) requests?", screen.text, re.M)
    assert counts == [("scripted", "4"), ("bigger", "1"), ("Session", "5")]


def test_totals_without_a_model_are_explained_by_the_oldest_answers():
    usage = Usage(input_tokens=10, output_tokens=1)
    origins = (Origin(api="chat", base_url="", model=name) for name in "abb")
    answers = (AssistantMessage(blocks=(), origin=origin, usage=usage) for origin in origins)
    branch = [Entry(id="e", parent=None, at=0, body=answer) for answer in answers]
    one, title = totals_of(usage), Totals(requests=1, unreported=1)
    spending = {"b": one}
    assert attributed(spending, one + one + title, branch) == title
    assert spending == {"a": one, "b": one + one}
