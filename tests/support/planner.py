"""The planner with no actors round it: a tree of entries, and a summariser that says nothing."""

from reprise.actors.compaction.plan import SummaryPlan
from reprise.actors.conversation.context import planner, transcript
from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.carryover import CurrentState
from reprise.actors.conversation.context.prices import Prices
from reprise.actors.conversation.context.projection import Projector
from reprise.actors.protocol.compaction import Summarise
from reprise.actors.protocol.context import Clearing, Compaction, horizon_of
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Context, Retry
from tests.support.branches import entry, prose


def order(passages, window=4096, target_tokens=200, **more):
    endpoint = more.pop("endpoint", Endpoint(base_url="http://unused.invalid"))
    return Summarise(
        owner="",
        operation="",
        endpoint=endpoint,
        retry=more.pop("retry", Retry(first_delay_s=0.001)),
        source=tuple(passages),
        window=window,
        target_tokens=target_tokens,
        **more,
    )


class PlannerHarness:
    def __init__(self, window, fixed=500, **settings):
        self.budget = Budget(window, fixed=fixed)
        self.settings = Context(**settings)
        self.live_state = CurrentState()
        self.prices = Prices()
        self.tree = {}
        self.entries = []
        self.tip = None
        self.moves = []
        self._projector = Projector()

    def add(self, *bodies):
        for body in bodies:
            new = entry(body, self.tip)
            self.tree[new.id], self.tip = new, new.id
            self.entries.append(new)
        return self.tip

    def load(self, tip):
        """As the store does."""
        self.entries, self.tip, horizon = [], tip, None
        while tip is not None and tip != horizon:
            self.entries.insert(0, self.tree[tip])
            horizon = horizon_of(self.tree[tip].body) if horizon is None else horizon
            tip = self.tree[tip].parent

    def view(self):
        return self._projector.project(self.entries)

    def next_move(self):
        return planner.next_move(self.view(), self.budget, self.settings, prices=self.prices)

    def request(self):
        """The projection to send, or the `TooLarge` that stopped it."""
        for _ in range(8):
            if (move := self.next_move()) is None:
                return self.view()
            self.moves.append(move)
            if isinstance(move, planner.TooLarge):
                self.add(move.clearing)
                return move
            self.add(move) if isinstance(move, Clearing) else self.compact(move.at)
            if move == planner.Cut(0, required=True):
                return self.view()
        raise AssertionError(f"the planner loops: {self.moves[-8:]}")

    def compact(self, cut, trigger="auto"):
        view, budget = self.view(), self.budget
        target = planner.summary_tokens(view, cut, budget)
        plan = SummaryPlan(order(transcript.source_blocks(view, cut, {}), budget.window, target))
        while tasks := plan.tasks():
            for task in tasks:
                plan.finished(task, prose(min(target, task.tokens // 4 + 2)))
        draft = Compaction(
            summary=plan.whole.summary,
            covers=view.items[cut - 1].entry.id if cut else view.compaction.covers,
            previous=view.base,
            trigger=trigger,
            spans=plan.whole.spans,
        )
        record = planner.replacement(view, cut, draft, budget, self.live_state)
        self.add(record)
        del self.entries[:cut]
        return record
