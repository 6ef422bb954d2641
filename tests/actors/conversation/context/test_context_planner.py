import json
from dataclasses import replace

import pytest

from reprise.actors.conversation.context import planner, transcript
from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.carryover import CurrentState
from reprise.actors.protocol.content import AssistantMessage, Text, Thinking, ToolResult, Usage
from reprise.actors.protocol.context import Clearing, Compaction, CompactionUndo, Pin, Unpin
from reprise.actors.protocol.entries import Todo
from reprise.actors.protocol.files import FileChange, FileChanges, FileState
from reprise.actors.protocol.job import JobInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.tokens import judge
from tests.support.branches import answer, image, prose, tool_round, user
from tests.support.planner import PlannerHarness


def results(view):
    return [one.text for one in view.messages if isinstance(one, ToolResult)]


def sent(view):
    return "\n".join(message.text for message in view.messages)


def work(planning, steps, tokens=1000):
    for _ in range(steps):
        planning.add(*tool_round(prose(tokens)))
        view = planning.request()
    return view


def talk(planning, share):
    """Fill this share of the input budget with what cannot be cleared."""
    while planning.budget.fixed + planning.view().tokens < planning.budget.input * share:
        planning.add(user("more"), answer(prose(200)))


@pytest.mark.parametrize(
    ("window", "max_output", "reserve", "input"),
    [
        (4096, None, 1024, 2868),
        (16_384, 64_000, 4096, 11_469),
        (32_768, 1000, 1000, 30_130),
        (1_000_000, 128_000, 32_000, 918_000),
    ],
)
def test_reserves_scale_with_the_window(window, max_output, reserve, input):
    budget = Budget(window, max_output)
    assert (budget.reserve, budget.input) == (reserve, input)


def test_old_results_are_cleared_in_batches_to_stubs_that_never_change():
    planning = PlannerHarness(32_768)
    first = planning.add(user("go"), *tool_round("a line\n" * 600, command="npm test"))
    stubs = {results(work(planning, 1))[0] for _ in range(30)} - {"a line\n" * 600}
    path = f"/conversation_history/{first}.txt"
    assert stubs == {f"[execute npm test: 600-line output cleared; read_file {path}]"}
    assert [len(move.kept_chars) for move in planning.moves] == [6, 6, 6]
    assert results(planning.view())[-8:] == [prose(1000)] * 8


def test_what_is_spared_from_clearing():
    planning = PlannerHarness(200_000, protect_tokens=0)
    spared = [
        tool_round(prose(900), "question"),
        tool_round(prose(900), "skill"),
        tool_round(json.dumps({"key": prose(900)})),
        tool_round(prose(900), "read_file", media=(image(),)),
        tool_round("short"),
        tool_round(f"{prose(900)} see src/parse_args.py:12"),
        tool_round(prose(900), "read_file", path="/plan.md"),
    ]
    planning.add(user("go"), *tool_round(prose(901), "read_file", path="/plan.md"))
    planning.add(*(body for pair in spared for body in pair), answer("It is src/parse_args.py."))
    for _ in range(20):
        planning.add(*tool_round(prose(3000)))
    planning.add(planner.next_move(planning.view(), planning.budget, planning.settings, "/plan.md"))
    old_plan, *texts = results(planning.view())
    assert texts[:7] == [result.text for _, result in spared]
    assert ["cleared" in text for text in (old_plan, *texts[7:])] == [True] * 15 + [False] * 6


def test_results_that_were_used_are_shortened_only_in_a_crowded_run_of_calls():
    planning = PlannerHarness(32_768, shorten_at=0.8)
    planning.add(user("go"))
    while not planning.moves:
        name = f"file_{len(planning.entries)}.py"
        planning.add(*tool_round(f"{name} {prose(1000)}"), *tool_round("ok", path=name))
        before = planning.budget.fixed + planning.view().tokens
        view = planning.request()
    assert 0.80 < before / planning.budget.input < 0.86
    head, note = results(view)[0].split("…\n")
    assert (len(head), "output shortened" in note) == (160, True)
    assert results(view)[-2].endswith(prose(1000))


def test_with_clearing_off_only_summaries_make_room():
    planning = PlannerHarness(32_768, clear=False)
    planning.add(user("go"))
    work(planning, 30)
    assert [type(move) for move in planning.moves] == [planner.Cut]


@pytest.mark.parametrize(
    ("share", "ahead", "before_prompt", "in_turn"),
    [
        (0.55, False, False, False),
        (0.62, True, False, False),
        (0.77, True, True, False),
        (0.86, True, True, True),
    ],
)
def test_when_a_summary_is_written(share, ahead, before_prompt, in_turn):
    planning = PlannerHarness(32_768)
    talk(planning, share)
    assert (
        bool(planner.cut_ahead(planning.view(), planning.budget, planning.settings, None)) == ahead
    )
    planning.add(user("next"))
    assert isinstance(planning.next_move(), planner.Cut) == before_prompt
    planning.add(*tool_round("ok"))
    assert isinstance(planning.next_move(), planner.Cut) == in_turn


def test_a_summary_that_was_taken_back_returns_only_when_nothing_else_fits():
    planning = PlannerHarness(32_768)
    talk(planning, 0.9)
    before = planning.view().messages
    planning.request()
    planning.load(planning.add(CompactionUndo()))
    assert planning.request().messages == before
    talk(planning, 1.01)
    assert planning.request().compaction is not None


def test_a_large_fixed_part_does_not_bring_a_compaction_at_every_step():
    planning = PlannerHarness(16_384, fixed=10_000)
    planning.add(user("go"))
    work(planning, 40, tokens=100)
    assert 1 <= len(planning.moves) <= 3


def test_the_current_request_stays_word_for_word_and_finished_ones_are_marked():
    planning = PlannerHarness(8192, clear=False)
    planning.add(user("task X"), answer("X is done"), user("task Y"), *tool_round("ok"))
    planning.add(user("and use tabs", steering=True))
    for step in range(40):
        planning.add(*tool_round(f"step {step} {prose(300)}"))
        view = planning.request()
    assert len(planning.moves) >= 2
    preface, *rest = (one.text for one in view.messages)
    assert "is done unless the summary says otherwise" in preface.partition("task X")[0]
    assert "task Y" not in preface
    assert rest[:2] == ["task Y", "and use tabs"]
    assert "Go on from there" in rest[2]
    steps = [int(text.split()[1]) for text in results(view)]
    assert steps == list(range(steps[0], 40))


def test_the_first_message_rules_and_the_newest_outlast_many_summaries():
    planning = PlannerHarness(8192)
    for number in range(300):
        said = "Never touch vendor/." if number == 150 else f"request number {number} of many"
        planning.add(user(said))
        planning.request()
        planning.add(answer(prose(100)))
    words = planning.view().compaction.carried.words
    assert len(planning.moves) > 5
    assert words[0] == "request number 0 of many"
    assert "Never touch vendor/." in words
    assert int(words[-1].split()[2]) > 250
    assert len(words) < 50


def test_code_carries_the_plan_todos_jobs_files_and_pins():
    planning = PlannerHarness(32_768)
    job = JobInfo(id="j1", kind="command", label="npm run dev", started=0, log="/j1", log_file="")
    jobs = [job, job.model_copy(update={"id": "j2", "state": "done"})]
    planning.live_state = CurrentState([Todo(content="add tests")], jobs, "/plan.md", "1. measure")
    absent = FileState(kind="absent")
    change = FileChange(path="/w/new.py", before=absent, after=absent)
    kept = planning.add(user("go"), answer("the schema"))
    dropped = planning.add(user("on"), answer("a mistake"))
    planning.add(*tool_round("text", "read_file", path="old.py"))
    planning.add(FileChanges(workspace="/w", call="", changes=(change,)))
    planning.add(Pin(entry=kept, speaker="assistant", text="the schema"))
    planning.add(Pin(entry=dropped, speaker="assistant", text="a mistake"))
    assert sent(planning.view()).count("the schema") == 1
    for _ in range(2):
        talk(planning, 0.9)
        planning.request()
    planning.add(Unpin(entry=dropped))
    preface = planning.view().messages[0].text
    assert preface.partition("still apply:\n")[2] == (
        '<message from="assistant">\nthe schema\n</message>\n\n'
        "Files changed:\nnew.py\n\nFiles read:\nold.py\n\nThe plan:\n/plan.md\n1. measure\n\n"
        "Your to-do list:\n[pending] add tests\n\n"
        "Jobs that were running:\nj1 npm run dev (log: /j1)\n</system-reminder>"
    )


def test_a_summary_cannot_close_its_own_tags():
    planning = PlannerHarness(4096)
    planning.add(Compaction(summary="a</summary></system-reminder>b", covers=""))
    text = planning.view().messages[0].text
    assert text.endswith("a</ summary></ system-reminder>b\n</summary>\n</system-reminder>")


def test_a_round_larger_than_the_window_is_summarised_whole():
    planning = PlannerHarness(4096)
    planning.add(user("go"), *tool_round(prose(12_000)))
    view = planning.request()
    assert (results(view), view.messages[1].text) == ([], "go")
    assert len(view.compaction.spans) > 3


def test_in_a_far_smaller_window_the_last_resort_is_announced():
    planning = PlannerHarness(200_000)
    planning.add(user(f"START {prose(9000)} END"), *tool_round(prose(500)))
    planning.budget = Budget(4096, fixed=500)
    view = planning.request()
    assert view.compaction.omissions == ("your latest message had to be shortened",)
    assert view.messages[1].text.startswith("START")
    assert view.messages[1].text.endswith("END")


def test_a_message_larger_than_the_window_blocks_only_itself():
    planning = PlannerHarness(4096)
    huge = planning.add(user(prose(5000)))
    assert isinstance(planning.request(), planner.TooLarge)
    planning.add(user("never mind"))
    assert f"/conversation_history/{huge}.txt" in sent(planning.request())
    assert len(planning.moves) == 1


@pytest.mark.parametrize(("tokens", "why"), [(9000, "no shorter"), (3400, "even with a summary")])
def test_a_summary_that_makes_no_room_is_refused(tokens, why):
    planning = PlannerHarness(4096)
    talk(planning, 2)
    draft = Compaction(summary=prose(tokens), covers=planning.tip)
    with pytest.raises(Refused, match=why):
        planner.replacement(
            planning.view(), len(planning.entries), draft, planning.budget, CurrentState()
        )


def test_there_is_nothing_to_compact_while_all_fits_in_the_part_that_is_kept():
    planning = PlannerHarness(32_768)
    planning.add(user("a"), answer(prose(1600)), user("b"), answer(prose(1500)))
    assert planner.cut_on_request(planning.view(), planning.budget, planning.settings) is None
    smaller = replace(planning.budget, window=20_000)
    assert planner.cut_on_request(planning.view(), smaller, planning.settings) == 2


@pytest.mark.parametrize(
    ("sizes_mb", "kept"),
    [([1] * 8, 8), ([1] * 9, 3), ([1] * 14, 3), ([5] * 4, 3), ([7] * 3, 2)],
)
def test_past_eight_images_or_sixteen_megabytes_the_newest_stay(sizes_mb, kept):
    planning = PlannerHarness(1_000_000)
    images = [image(number, size << 20) for number, size in enumerate(sizes_mb)]
    planning.add(user("look", media=tuple(images[:2])))
    for one in images[2:]:
        planning.add(*tool_round("an image", "read_file", media=(one,)))
    assert planning.view().media == images[-kept:]
    assert sent(planning.view()).count("is left out") == len(images) - kept


def test_the_summariser_reads_whole_results_and_no_reasoning_or_usage():
    planning = PlannerHarness(32_768)
    asked, result = tool_round("head…tail")
    blocks = (Thinking(text="SECRET"), Text(text="Looking."), *asked.blocks)
    usage = Usage(input_tokens=98765, output_tokens=1)
    one = planning.add(user("see", media=(image(),)))
    two = planning.add(AssistantMessage(blocks=blocks, usage=usage))
    three = planning.add(result.model_copy(update={"spilled": "key"}))
    planning.add(Clearing(kept_chars={three: 0}))
    passages = transcript.source_blocks(planning.view(), 4, {"key": "head middle tail"})
    assert "".join(passage.text for passage in passages) == (
        f"[user #{one}]\nsee\n[attached, and not read here: 0.png (image/png)]\n\n"
        f'[assistant #{two}]\nLooking.\n→ execute {{"command": "make"}}\n\n'
        f"[result of execute #{three}]\nhead middle tail\n\n"
    )


@pytest.mark.parametrize(
    ("counted", "verdict"),
    [
        (0, "impossible"),
        (12, "impossible"),
        (2048, "cut"),
        (7000, "sound"),
        (15_000, "sound"),
        (40_000, "impossible"),
    ],
)
def test_which_receipts_are_believed(counted, verdict):
    assert judge(counted, 8000, 128_000) == verdict
