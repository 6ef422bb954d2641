"""Random trees of entries, in random and changing windows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.conversation.context import planner, transcript
from reprise.actors.conversation.context.budget import Budget, message_tokens
from reprise.actors.conversation.context.planner import choose_cut
from reprise.actors.conversation.context.projection import MAX_MEDIA, Projector
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.context import CompactionUndo
from reprise.actors.text.tokens import clipped, estimate
from tests.support.branches import assert_well_formed, chain, happenings, texts, user
from tests.support.planner import PlannerHarness

budgets = st.builds(
    Budget,
    window=st.sampled_from([4096, 4096, 8192, 16_384, 32_768, 1_000_000]),
    max_output=st.sampled_from([None, 500, 64_000]),
    fixed=st.sampled_from([300, 900]),
    scale=st.sampled_from([0.7, 1.0, 1.6]),
)
events = happenings(texts([0, 60, 900, 3000, 9000, 30_000]))
actions = st.one_of(events, events, events, events, budgets, st.floats(0, 1), st.just("undo"))


def act(planning, action):
    if isinstance(action, list):
        planning.add(*action)
    elif isinstance(action, Budget):
        planning.budget = action
    elif isinstance(action, float):
        planning.load(list(planning.tree)[int(action * (len(planning.tree) - 1))])
    elif record := planning.view().compaction:
        covers = planning.tree[record.previous].body.covers if record.previous else ""
        planning.load(planning.add(CompactionUndo(restores=record.previous, covers=covers)))


def latest_input(planning):
    tip = planning.tip
    while not isinstance(planning.tree[tip].body, UserMessage):
        tip = planning.tree[tip].parent
    return planning.tree[tip].body


@settings(max_examples=100)
@given(budgets, st.lists(actions, min_size=10, max_size=40))
@pytest.mark.thorough
def test_every_request_fits_is_well_formed_and_follows_from_its_tip(budget, actions):
    planning, stored = PlannerHarness(0), {}
    planning.budget = budget
    planning.add(user("the task"))
    for action in actions:
        act(planning, action)
        stored |= {
            id: one.model_dump_json() for id, one in planning.tree.items() if id not in stored
        }
        view = planning.request()
        if isinstance(view, planner.TooLarge):
            assert view.tokens > planning.budget.free // 2
            view = planning.request()
        budget = planning.budget
        size = budget.fixed + sum(map(message_tokens, view.messages))
        assert size == budget.fixed + view.tokens
        assert budget.counted(size) + budget.room_after(size) <= budget.window
        assert budget.room_after(size) >= 255
        assert_well_formed(view.messages)
        assert len(view.media) <= MAX_MEDIA
        assert not any("PRIVATE" in message.text for message in view.messages)
        said = latest_input(planning).text
        if said.strip() and estimate(said) < 300:
            assert any(message.text == said for message in view.messages)
        live = planning.entries
        planning.load(planning.tip)
        assert planning.entries == live
        assert Projector().project(planning.entries).messages == view.messages
    assert all(planning.tree[id].model_dump_json() == was for id, was in stored.items())


@given(budgets, st.lists(events, max_size=12), st.integers(0, 5000))
def test_a_cut_parts_no_call_from_its_result_and_the_source_holds_all_before_it(
    budget, happened, keep
):
    entries = chain(*(body for bodies in happened for body in bodies))
    view = Projector().project(entries)
    cut = choose_cut(view, budget, keep)
    answers = (one.body for one in entries[:cut] if isinstance(one.body, AssistantMessage))
    covered = {call.id for one in answers for call in one.calls}
    assert not covered & {
        one.body.call for one in entries[cut:] if isinstance(one.body, ToolResult)
    }
    sent = [item.entry.id for item in view.items[:cut] if item.message]
    reminders = {one.id for one in entries if one.body.type == "reminder"}
    passages = transcript.source_blocks(view, cut, {})
    assert [passage.entry for passage in passages] == [id for id in sent if id not in reminders]


@given(texts([0, 10, 500, 5000]), st.integers(30, 400))
def test_clipping_keeps_within_its_tokens(text, tokens):
    short = clipped(text, tokens, "gone")
    assert short == text if estimate(text) <= tokens else estimate(short) <= tokens


@given(st.lists(happenings(texts([0, 10])), max_size=8), st.randoms())
def test_a_projection_that_grew_is_the_one_that_is_made_afresh(happened, random):
    entries = chain(user("go"), *(body for bodies in happened for body in bodies))
    growing, known = Projector(), 0
    while known < len(entries):
        known += random.randint(0, 3) or 1
        assert growing.project(entries[:known]) == Projector().project(entries[:known])
