"""Budgets: their rules, and the installed command."""

import json
import threading

import pytest

from reprise.actors.conversation.features.budget import measure, parse_limit
from reprise.actors.protocol.sessions import Totals
from reprise.actors.runtime.errors import Refused
from tests.support.script import Reply, call, calls, sse


def priced(cost, text=None):
    """An answer whose server states its cost. Without a text it is a call."""
    function = {"name": "ls", "arguments": "{}"}
    asked = {"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": function}]}
    delta = asked if text is None else {"content": text}
    usage = {"prompt_tokens": 5000, "completion_tokens": 10, "cost": cost}
    choice = {"index": 0, "delta": delta, "finish_reason": "stop"}
    return sse({"choices": [choice], "usage": usage}, "data: [DONE]")


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("2.50", {"max_cost": 2.5}),
        ("$.5", {"max_cost": 0.5}),
        ("1,000 USD", {"max_cost": 1000}),
        ("1.5M tokens", {"max_tokens": 1_500_000}),
        ("20,000 tokens", {"max_tokens": 20_000}),
    ],
)
def test_amounts(words, limit):
    assert parse_limit(words) == limit


@pytest.mark.parametrize("words", ["0", "-1", "nan", "1,50", "500k", "0.1 tokens", "9" * 400])
def test_bad_amounts(words):
    with pytest.raises(Refused, match="above 0"):
        parse_limit(words)


def test_a_request_that_was_cut_off_counts_as_an_average_one():
    budget = measure({"max_cost": 1}, Totals(3, 180, 0, 20, cost_usd=0.2, unreported=1))
    assert (budget.cost, budget.tokens) == (0.3, 300)


@pytest.mark.thorough
@pytest.mark.long
def test_it_counts_from_when_it_is_set_and_can_be_raised(reprise, model):
    reprise.configure("max_cost = 50\n[retry]\nfirst_delay_s = 0.01")
    model.say(priced(0.2, ""), priced(0.3), priced(0.3), priced(0.3))
    flags = ("-p", "--mode", "json", "--max-cost", "1", "--until", "true")
    done = reprise.run(*flags, "go", status=1)
    ended = json.loads(done.stdout.splitlines()[-1])
    assert (ended["cause"], ended["goal"]["status"]) == ("budget", "active")
    assert "nearly spent ($0.80 of $1.00)" in done.stderr
    assert "spent ($1.10 of $1.00); to go on, raise it with /budget" in done.stderr

    for message in ("go on", "/aside why?"):
        assert "budget is spent" in reprise.run("-c", "-p", message, status=1).stderr
    assert (len(model.requests), model.asides) == (4, [])

    model.say(priced(0.1, "Done."))
    assert "The goal is met" in reprise.run("-c", "-p", "--max-cost", "2", "go on").stderr
    assert reprise.run("-c", "-p", "/budget 3").stdout == "Spent: $1.20 of $3.00.\n"
    assert "no budget" in reprise.run("-c", "-p", "/budget clear").stdout
    assert "$0.00 of $1.00" in reprise.run("-c", "-p", "--max-cost", "1", "/budget").stdout


@pytest.mark.thorough
def test_a_summary_is_paid_from_it_and_held_back_by_it(reprise, model):
    model.otherwise = Reply("word " * 3000, usage=(5000, 0), piece_chars=5000)
    model.aside = Reply("A summary.", usage=(4000, 0))
    reprise.run("-p", "one")
    reprise.run("-c", "-p", "--max-tokens", "5000", "two")
    assert "budget is spent" in reprise.run("-c", "-p", "/compact", status=1).stderr
    assert not model.asides
    reprise.run("-c", "-p", "--max-tokens", "20000", "/compact")
    assert "9,000 of 20,000" in reprise.run("-c", "-p", "/budget").stdout


@pytest.mark.thorough
def test_it_never_silently_means_no_limit(reprise, model):
    model.otherwise = call("ls")
    assert "price is not known" in reprise.run("-p", "--max-cost", "1", "go", status=1).stderr
    model.usage = False
    assert "no usage" in reprise.run("-p", "--max-tokens", "99999", "go", status=1).stderr
    assert len(model.requests) == 2
    for flag, value in (("--max-cost", "nan"), ("--max-cost", "0"), ("--max-tokens", "1.5")):
        assert flag in reprise.run("-p", flag, value, "go", status=2).stderr


@pytest.mark.thorough
def test_ten_subagents_share_it(reprise, model):
    model.say(calls(*[("task", {"description": f"part {n}"}) for n in range(10)]))
    model.script[0].usage = (5000, 0)
    model.otherwise = Reply(calls=call("ls").calls, usage=(5000, 0))
    assert "budget is spent" in reprise.run("-p", "--max-tokens", "75000", "go", status=1).stderr
    assert 15 <= len(model.requests) < 15 + 10
    assert f"{len(model.requests) * 5000:,} of" in reprise.run("-c", "-p", "/budget").stdout


@pytest.mark.thorough
def test_it_stops_a_subagent_that_is_under_way(reprise, model):
    started = threading.Event()

    def reply(seen):
        if "task" not in seen.tools:
            started.set()
            return Reply(hold=threading.Event())
        started.wait(20)
        return Reply(calls=call("ls").calls, usage=(9000, 0))

    model.say(call("task", description="wait", background=True))
    model.otherwise = reply
    reprise.run("-p", "--max-tokens", "9000", "go", status=1)
    assert "stopped by the budget" in reprise.entries("job_notice")[0]["text"]
