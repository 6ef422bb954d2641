import pytest

from reprise.actors.conversation.context import planner, prices
from reprise.actors.conversation.context.carryover import CurrentState
from reprise.actors.protocol.content import Attachment, FileView, Origin
from reprise.actors.protocol.files import ABSENT, FileChange, FileChanges, FileState
from reprise.actors.providers.catalog import price_tier
from tests.support.branches import (
    answer,
    assert_well_formed,
    entry,
    image,
    prose,
    tool_round,
    user,
)
from tests.support.planner import PlannerHarness


def sent(planning):
    return "\n".join(message.text for message in planning.view().messages)


def read(path, text):
    asked, result = tool_round(text, "read_file", path=path)
    return asked, result.model_copy(update={"views": (FileView(path=f"/w/{path}"),)})


def changed(path, by="tool", after=FileState(kind="file"), call=""):  # noqa: B008
    change = FileChange(path=f"/w/{path}", before=ABSENT, after=after)
    return FileChanges(workspace="/w", call=call, changes=(change,), by=by)


def edit(path, new="new"):
    asked, result = tool_round("Edited.", "edit_file", path=path, new_string=new)
    return asked, changed(path, call=result.call), result


def compact(planning):
    planning.add(user("next"), answer("done"))
    return planning.compact(len(planning.entries) - 2)


def size(planning):
    return planning.budget.fixed + planning.view().tokens


@pytest.mark.parametrize("window", [32_768, 200_000])
@pytest.mark.parametrize(
    "look",
    [
        lambda name, text: read(name, text),
        lambda name, text: tool_round(text, command=f"git diff main -- {name}"),
        lambda name, text: tool_round(text, "webfetch", url=name),
    ],
)
def test_what_is_read_for_a_review_stays_until_the_budget_is_full(window, look):
    planning = PlannerHarness(window)
    planning.add(user("Read these files and review them."))
    while size(planning) <= planning.budget.input:
        assert planning.next_move() is None
        planning.add(*look(f"{len(planning.entries)}.py", prose(window // 40)))
    assert isinstance(planning.next_move(), planner.Cut)


def steps_until_compaction(planning, tokens):
    for step in range(60):
        planning.add(*edit(f"{step}.py", prose(tokens)))
        if isinstance(planning.next_move(), planner.Cut):
            return step
    return None


def test_a_summary_is_written_early_only_once_it_has_paid_for_itself():
    def loaded(**settings):
        planning = PlannerHarness(200_000, **settings)
        planning.add(user("look"), answer(prose(80_000)), user("change it"), answer(prose(9000)))
        return planning

    assert 3 < steps_until_compaction(loaded(), 10) < 20
    assert steps_until_compaction(loaded(compact_early=False), 10) is None
    assert steps_until_compaction(loaded(compact_at=0.9), 10) is None
    assert steps_until_compaction(loaded(compact_at=0.9, compact_early=True), 10)
    assert steps_until_compaction(PlannerHarness(200_000), 1000) is None


def test_a_long_turn_that_changes_files_is_compacted_early_too():
    planning = PlannerHarness(200_000)
    planning.add(user("go"))
    for number in range(8):
        planning.add(*read(f"{number}.txt", prose(10_000)))
    assert 25 < steps_until_compaction(planning, 10) < 35


def test_a_request_stays_below_the_higher_tier():
    planning = PlannerHarness(1_000_000)
    planning.prices = prices.Prices(tier=100_000)
    for _ in range(12):
        planning.add(user("more"))
        planning.request()
        assert size(planning) < 100_000
        planning.add(answer(prose(30_000)))


def test_tiers_come_from_the_price_table():
    assert price_tier("https://api.anthropic.com/v1", "claude-sonnet-4-5") == 200_000
    assert price_tier("http://127.0.0.1:1/v1", "us.anthropic.claude-sonnet-4-5-v1:0") == 200_000
    assert price_tier("https://api.openai.com/v1", "gpt-4o") is None
    assert price_tier("http://127.0.0.1:1/v1", "my-model") is None


@pytest.mark.parametrize(
    ("model", "times", "now", "is_lost", "is_long"),
    [
        ("claude-x", [0, 10], 200, False, False),
        ("claude-x", [0, 10], 400, True, True),
        ("claude-x", [0, 400], 1400, False, True),
        ("claude-x", [0, 10], 9000, True, False),
        ("other", [0, 10], 400, False, True),
        ("other", [0, 10], 9000, True, False),
    ],
)
def test_how_long_a_cache_lasts(model, times, now, is_lost, is_long):
    origin = Origin(api="chat", base_url="", model=model)
    entries = [entry(answer("a", origin=origin)).model_copy(update={"at": at}) for at in times]
    assert prices.is_cache_lost(entries, origin, now) == is_lost
    assert prices.long_cache_pays(entries, now) == is_long
    assert prices.is_cache_lost(entries, origin.model_copy(update={"model": "new"}), times[-1])


def test_old_results_go_when_the_cache_is_lost_anyway():
    planning = PlannerHarness(1_000_000)
    planning.add(user("go"), *read("a.py", f"IN HAND {prose(900)}"))
    for number in range(12):
        planning.add(*tool_round(f"log_{number}.txt {prose(4000)}"), answer(f"log_{number}.txt"))
    planning.add(user("I am back"))
    assert planning.next_move() is None
    planning.prices = prices.Prices(is_cache_lost=True)
    planning.request()
    (move,) = planning.moves
    assert (len(move.kept_chars), move.cache_was_lost) == (3, True)
    assert 11_000 < move.freed_tokens < 12_100
    assert "IN HAND" in sent(planning)


def test_the_files_in_hand_are_carried_with_their_edits_and_masked():
    planning = PlannerHarness(32_768)
    planning.live_state = CurrentState(
        masked=lambda text: text.replace("hunter2", "***"), outdated={"/w/theirs.py"}
    )
    planning.add(user("go"), answer(prose(5000)), *read("oldest.py", f"NO ROOM {prose(2500)}"))
    planning.add(*read("a.py", "SUPERSEDED"), *read("a.py", "A hunter2"), *edit("a.py"))
    planning.add(*read("b.py", f"B {prose(2500)}"), *read(".env", "PRIVATE"))
    planning.add(
        *read("theirs.py", "STALE"), *read("sed.py", "STALE"), changed("sed.py", "command")
    )
    planning.add(*read("gone.py", "STALE"), changed("gone.py", after=ABSENT))
    for _ in range(2):
        files = compact(planning).carried.files
        assert [(one.call.name, one.call.arguments["path"]) for one in files] == [
            ("read_file", "a.py"),
            ("edit_file", "a.py"),
            ("read_file", "b.py"),
        ]
        assert "A ***" in sent(planning)
        assert files[1].result.text.count("may also differ") == 1  # its result has no view
        assert_well_formed(planning.view().messages)
        planning.add(answer(prose(3000)))
    planning.add(*read("a.py", "AGAIN"))
    assert [one.result.text[0] for one in compact(planning).carried.files] == ["B", "A"]


@pytest.mark.parametrize("compacts_in_the_turn", [False, True])
def test_an_attachment_is_carried_only_until_it_is_answered(compacts_in_the_turn):
    planning = PlannerHarness(200_000)
    attached = Attachment(name="notes.txt", text=f"ATTACHED {prose(900)}")
    planning.add(user("see this", attachments=(attached,), media=(image(),)))
    planning.add(*tool_round(prose(9000)))
    if compacts_in_the_turn:
        planning.compact(3)
        assert "ATTACHED" in sent(planning) and planning.view().media
        planning.add(*tool_round(prose(9000)))
    planning.add(answer("seen"))
    planning.compact(len(planning.entries) - 1, "manual")
    assert "see this\n[attached, and no longer shown: notes.txt, 0.png]" in sent(planning)
    assert "ATTACHED" not in sent(planning) and not planning.view().media


@pytest.mark.parametrize("window", [16_384, 200_000])
def test_every_rule_and_changed_path_survives_twenty_compactions(window):
    """The summariser writes nothing of use, and the user says far more than can be carried."""
    forms = ["Never touch vendor{}/.", "Use tabs in part {}.", "Only run suite {} by hand."]
    planning, rules, paths = PlannerHarness(window), [], []
    for number in range(20):
        rules.append(forms[number % 3].format(number))
        around = f"Here is some background. {prose(300 * (number % 4))}."
        planning.add(user(f"{around} {rules[-1]} {around}"))
        for part in range(4):
            paths.append(f"src/package_{number}/module_{part}.py")
            planning.add(*edit(paths[-1]), answer(prose(900)))
            planning.add(user(f"Now part {number}.{part}. {prose(150)}"))
        planning.add(answer("done"))
        compact(planning)
    text = sent(planning)
    assert [one for one in (*rules, *paths) if one not in text] == []
    assert "Now part 10.0" not in text
