"""The overview of running work, whichever terminal holds it, and the answers to its cards."""

from collections.abc import Iterator
from typing import Any

import trio

from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.protocol.events import State
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.text.figures import counted, dollars, short_path
from reprise.actors.text.safe_text import one_line, visible
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.session.figures import goal_and_budget
from reprise.ui.session.overview import Overview, Work
from reprise.ui.web.cards import cards
from reprise.ui.web.previews import command_button
from reprise.ui.web.requests import ReadRunning


class RunningWork:
    """One tab's overview. A card is answered through the supervisor that holds its session."""

    def __init__(self, home: Home) -> None:
        self._overview = Overview(home)

    async def read(self, request: ReadRunning, folder: str) -> dict[str, Any]:
        """`folder` is that of the session on show, in whose project worktrees can be landed."""
        overview = self._overview
        await overview.refresh()
        if request.owner is not None:
            work = overview.work.get(request.owner)
            return {"html": cards(work.state.cards, work.info.folder, True) if work else ""}
        if request.count_changes:
            await overview.count_changes(None)
        return {"html": await trio.to_thread.run_sync(self._draw, folder)}

    async def answer(self, session: str, answer: AnswerCard) -> None:
        work = self._overview.work.get(session)
        if work is None or work.holder is None:
            raise Refused("missing", "that session no longer waits for an answer")
        await self._overview.answer(work, answer)

    def _draw(self, folder: str) -> Html:
        near = {one.info.id for one in self._overview.of_project(folder)}
        tiles = [self._tile(one, one.info.id in near) for one in self._overview.of_project(None)]
        return tag("ul.tiles", *tiles) if tiles else tag("p.aside", "Nothing is running")

    def _tile(self, work: Work, is_near: bool) -> Html:
        from reprise.actors.worktrees.worktree import containing

        info, jobs = work.info, len(work.state.running_jobs)
        title = one_line(info.title or info.gist or info.id, 200)
        facts = [*self._overview.facts(work), counted(jobs, "job") if jobs else "", work.place]
        facts += [] if is_near else [short_path(info.folder)]
        buttons = []
        changes = self._overview.changes.get(info.folder)
        if is_near and changes and changes.files and (worktree := containing(info.folder)):
            buttons.append(command_button("Land", f"/land {worktree.name}", "small.writes"))
        if work.waits_for:
            owner = {"data_owner": info.id, "data_title": title}
            buttons.append(tag("button.small.primary", "Answer", type="button", **owner))
        status = tag(f"span.state.{work.status.phase}", work.status.label)
        return tag(
            "li",
            tag("header", tag("b", title, dir="auto"), status),
            tag("small", one_line(" · ".join(filter(None, facts)), 400)),
            *_limits(work.state),
            tag("p.waits", work.waits_for) if work.waits_for else None,
            tag("div.buttons", tag("a", "Open", href=f"#{info.id}"), *buttons),
            data_session=info.id,
        )


def _limits(state: State) -> Iterator[Html]:
    """Its goal, its budget, and why it waits for the model's server."""
    if words := goal_and_budget(state):
        budget, goal = state.budget, state.goal
        if budget and budget.max_cost:
            words.append(f"{dollars(budget.cost)} of {dollars(budget.max_cost)}")
        if budget and budget.max_tokens:
            words.append(f"{budget.tokens:,} of {counted(budget.max_tokens, 'token')}")
        yield tag("p", " · ".join(words))
        if budget:
            yield tag("progress", value=f"{budget.share_spent:.2f}", aria_label="Budget spent")
        if goal:
            yield tag("p.argument", tag("span", "until "), one_line(visible(goal.command), 200))
    if state.waiting is not None:
        yield tag("p.waits", one_line(state.waiting.reason, 300))
