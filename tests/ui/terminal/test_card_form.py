import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.protocol.conversation import AnswerCard
from reprise.ui.terminal.cards import PAUSE_S, CardForm, KeyOutcome
from reprise.ui.terminal.rows import plain, width_of

LATER = PAUSE_S * 2


def approval(command="rm -r build", **more):
    action = Action(tool="execute", kind="run", command=command)
    return CardForm(Card(id="c", action=action, **more), "/work", now=0)


def pressed(form, *keys, drafting=False):
    return [form.press(key, LATER, drafting) for key in keys][-1]


def shown(form, width=60, height=20):
    return [plain(row) for row in form.rows(width, height, LATER, drafting=False)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*"12ya ", "enter", "backspace", "paste"]), st.floats(0, PAUSE_S * 0.99)
        )
    ),
    st.booleans(),
)
def test_no_typing_without_a_pause_answers_it_or_sends_the_draft(typing, drafting):
    form, now = approval(rules=("execute(rm *)",)), 0
    for key, gap_s in typing:
        now += gap_s
        assert form.press(key, now, drafting) is (
            KeyOutcome.HELD if key == "enter" else KeyOutcome.PASSED
        )


@pytest.mark.parametrize(
    ("rules", "keys", "choice", "reason"),
    [
        ((), ["enter"], "once", ""),
        ((), ["2"], "reject", ""),
        (("a",), ["2"], "session", ""),
        (("a",), ["esc"], "stop", ""),
        (("a",), ["3"], "reject", ""),
        (("a",), ["5"], "project", ""),
        (("a",), ["up", "up", "enter", "n", "o", " ", "1", "enter"], "reject", "no 1"),
        (("a",), ["4", "x", "esc", "1"], "once", ""),
    ],
)
def test_a_key_after_a_pause_answers(rules, keys, choice, reason):
    answer = pressed(approval(rules=rules), *keys)
    assert answer == AnswerCard(card="c", choice=choice, reason=reason)


def test_in_a_draft_a_number_only_selects_and_enter_alone_sends_the_draft():
    assert pressed(approval(), "enter", drafting=True) is KeyOutcome.PASSED
    assert pressed(approval(), "1", drafting=True) is KeyOutcome.TAKEN
    assert pressed(approval(), "1", "s", "enter", drafting=True) is KeyOutcome.PASSED
    assert pressed(approval(), "2", "enter", drafting=True).choice == "reject"
    assert pressed(approval(), "down", "down", "enter", drafting=True).choice == "reject"


@pytest.mark.parametrize(
    ("keys", "returned"),
    [(["3", "0"], "3"), (["1", "2", " "], "12"), (["1", "page up"], ""), (["1", "down", "x"], "")],
)
def test_digits_that_turn_out_to_be_part_of_the_draft_are_given_back(keys, returned):
    form = approval()
    assert pressed(form, *keys, drafting=True) is KeyOutcome.PASSED
    assert [form.give_back(), form.give_back()] == [returned, ""]


def test_it_is_answered_once_and_guarded_again_when_it_comes_back_into_view():
    assert pressed(approval(), "1", "1") is KeyOutcome.PASSED
    form = approval()
    pressed(form, "down")
    form.appear(LATER)
    assert pressed(form, "enter") is KeyOutcome.HELD


def test_questions_are_answered_in_turn():
    questions = (
        Question(question="One?", options=("a", "b")),
        Question(question="Several?", options=("x", "y", "z"), multiple=True),
        Question(question="Free?"),
    )
    form = CardForm(Card(id="c", questions=questions), "/work", now=0)
    answer = pressed(form, "2", "3", "2", "1", "2", "4", "w", "enter", "7", "enter")
    assert answer.answers == ("b", "x, z, w", "7")


def test_what_would_run_is_shown_exactly_and_what_does_not_fit_is_counted():
    assert r"  $ ls\rrm -r ~\u202e" in shown(approval("ls\rrm -r ~\u202e"))
    rows = shown(approval("ls" + "\n" * 99 + "rm -r ~"), height=12)
    assert len(rows) == 12
    assert "  … 95 more lines · ctrl+o shows all" in rows


def test_all_of_it_can_be_shown_at_once_and_while_a_reason_is_typed():
    assert approval().press("ctrl o", 0, drafting=True) is KeyOutcome.EXPAND
    assert pressed(approval(), "3", "ctrl o") is KeyOutcome.EXPAND


def test_rules_are_offered_in_plain_words():
    rows = shown(approval(rules=("execute(npm test)", "edit(src/**)", "delete")), width=90)
    assert "    2. Allow “npm test …”, edits of src/**, delete for this session" in rows


@pytest.mark.parametrize("width", [8, 26, 80])
def test_the_options_fit_any_width(width):
    form = approval("宽" * 50, rules=("execute(宽宽宽 *)",), restored=True)
    assert all(width_of(row) <= width for row in form.rows(width, 40, LATER, False))
