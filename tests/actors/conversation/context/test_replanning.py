"""How often a long turn reads all of its entries to plan a request."""

from types import SimpleNamespace

from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.manager import ContextManager


def plans_while_growing(budget, sizes, *, compaction_failed):
    services = SimpleNamespace(journal=SimpleNamespace(entries=[]))
    manager = ContextManager(services, prompt_builder=None, connection=None)
    manager._window = SimpleNamespace(planning_budget=budget)
    manager._compaction_failed, planned = compaction_failed, []
    for tokens in sizes:
        if manager._needs_planning(SimpleNamespace(items=range(1000), tokens=tokens)):
            manager._planned_tokens = tokens
            planned.append(tokens)
    return planned


def test_after_a_failed_compaction_it_plans_only_as_the_request_grows_or_stops_fitting():
    budget = Budget(1_000_000, None, 0, 1.0)
    tight = range(budget.input + 1, budget.most, 250)
    assert plans_while_growing(budget, tight, compaction_failed=False) == list(tight)
    assert len(plans_while_growing(budget, tight, compaction_failed=True)) <= 2 < len(tight)
    too_large = [budget.most, budget.most + 1, budget.most + 2]
    assert plans_while_growing(budget, too_large, compaction_failed=True) == too_large
