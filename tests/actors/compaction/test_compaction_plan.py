from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.compaction import prompts
from reprise.actors.compaction.plan import SummaryPlan
from reprise.actors.compaction.source import SummarySource
from reprise.actors.protocol.compaction import MAX_RECOVERIES, Boundary, SourceBlock
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.tokens import estimate
from tests.support.branches import prose, texts
from tests.support.planner import order

sources = st.lists(
    st.builds(
        SourceBlock,
        entry=st.just("e"),
        boundary=st.sampled_from(Boundary),
        text=texts([20, 900, 20_000]),
    ),
    min_size=1,
    max_size=15,
)
windows = st.sampled_from([2048, 4096, 16_384])


def passages(*sized):
    return [
        SourceBlock(entry=f"e{number}", boundary=boundary, text=prose(tokens))
        for number, (boundary, tokens) in enumerate(sized)
    ]


def finish(plan, window, outcomes=(), most=None):
    """Returns the text that was read."""
    outcomes, read = list(outcomes), []
    while (tasks := plan.tasks()) and (most is None or len(read) < most):
        task, outcome = tasks[0], outcomes.pop(0) if outcomes else "done"
        allowance = plan.allowance(task)
        assert estimate(prompts.SYSTEM + plan.prompt(task)) + allowance <= window
        if outcome == "overflow":
            plan.overflowed(task, "too long")
        elif outcome == "length":
            plan.was_cut_off(task, allowance)
        else:
            plan.finished(task, prose(allowance if outcome == "wordy" else 40))
            if not task.merges:
                read.append(plan.source.text[task.spans[0].start : task.spans[0].end])
    return read


@given(sources, windows, windows, st.integers(0, 6))
def test_parts_cover_the_source_exactly_once_across_a_change_of_model(source, first, second, most):
    before = SummaryPlan(order(source, first))
    read = finish(before, first, most=most)
    after = SummaryPlan(order(source, second, finished=tuple(before.parts)))
    read += finish(after, second)
    text = "".join(passage.text for passage in source)
    assert "".join(read) == text
    assert "".join(text[span.start : span.end] for span in after.whole.spans) == text


@given(sources, windows, st.lists(st.sampled_from(["done", "wordy", "overflow", "length"])))
def test_whatever_fails_it_ends_with_all_covered_or_with_a_reason(source, window, outcomes):
    plan = SummaryPlan(order(source, window))
    with suppress(Refused):
        finish(plan, window, outcomes)
        assert plan.source.is_covered_by(plan.whole)
    assert plan.recoveries <= MAX_RECOVERIES


def test_only_what_cannot_fit_whole_is_broken_up():
    turn, step, result = Boundary.TURN, Boundary.ROUND, Boundary.MESSAGE
    small = [(turn, 100), (step, 100), (result, 400)]
    large = [(turn, 100), (step, 100), (result, 600), (step, 100), (result, 1400)]
    source = SummarySource(passages(*small, *small, *large), "")
    spans = [source.span(*piece) for piece in source.split(0, len(source.text), 1000)]
    assert [(span.first, span.last) for span in spans] == [
        ("e0", "e2"),
        ("e3", "e6"),
        ("e7", "e9"),
        ("e10", "e10"),
        ("e10", "e10"),
    ]


def test_a_part_is_not_reused_for_other_text_or_another_hint():
    source = passages((Boundary.TURN, 2000), (Boundary.TURN, 2000))
    plan = SummaryPlan(order(source))
    finish(plan, 4096, most=1)
    finished = tuple(plan.parts)
    other = [source[0].model_copy(update={"text": source[0].text.upper()}), source[1]]
    assert SummaryPlan(order([*source, *source], finished=finished)).parts == plan.parts != []
    assert SummaryPlan(order(other, finished=finished)).parts == []
    assert SummaryPlan(order(source, finished=finished, hint="the API")).parts == []


def test_a_larger_models_summary_is_shortened_if_it_can_be_read_and_else_written_again():
    source = passages(*[(Boundary.TURN, 2000)] * 4)
    whole = SummarySource(source, "")
    for tokens, rereads in ((1500, False), (5000, True)):
        part = whole.part([whole.span(0, len(whole.text))], prose(tokens))
        plan = SummaryPlan(order(source, finished=(part,)))
        assert len(finish(plan, 4096)) == (4 if rereads else 0)
        assert plan.whole.summary == prose(40)


def test_an_output_limit_raises_the_allowance_once_and_then_reduces_the_input():
    plan = SummaryPlan(
        order(passages(*[(Boundary.TURN, 1000)] * 4), 32_768, max_output_tokens=1000)
    )
    asked = []
    for _ in range(3):
        task = plan.tasks()[0]
        asked.append((task.tokens, plan.allowance(task)))
        plan.was_cut_off(task, plan.allowance(task))
    assert asked == [(4000, 400), (4000, 1000), (2000, 1000)]


def test_a_window_too_small_to_work_in_is_refused_at_once():
    with pytest.raises(Refused, match="too small"):
        SummaryPlan(order(passages((Boundary.TURN, 900)), 1024, hint="word " * 400)).tasks()
