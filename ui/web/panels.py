"""What the page shows besides saved entries. Only what is named here leaves for the browser."""

from collections.abc import Iterator, Sequence
from typing import Any

from reprise.actors.protocol.content import Text
from reprise.actors.protocol.events import Progress, State, Streamed
from reprise.actors.protocol.job import JobInfo
from reprise.actors.protocol.view import Snapshot
from reprise.actors.text.figures import clock_time, counted, megabytes_of, short_path
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.calls import todo_tally
from reprise.actors.transcripts.html.calls import folded
from reprise.actors.transcripts.html.code import output_block
from reprise.actors.transcripts.html.rows import answer
from reprise.actors.transcripts.html.tags import Html, joined, tag
from reprise.ui.session.figures import context_use, cost, goal_and_budget
from reprise.ui.session.jobs import in_order, state_of
from reprise.ui.session.session import Session
from reprise.ui.web.cards import cards
from reprise.ui.web.page_session import PageSession

_SHELL_LINES = 6


def parts(page_session: PageSession, view: Snapshot) -> dict[str, Any]:
    return {
        "facts": _facts(page_session, view),
        "status": joined(
            [*_banners(page_session, view), *_work(page_session, view), *_queue(page_session, view)]
        ),
        "cards": cards(view.state.cards, page_session.folder, page_session.writable),
    }


def draft(pieces: Sequence[Streamed]) -> Html:
    def drawn(piece: Streamed) -> Html:
        if piece.kind == "text":
            return answer(Text(text=piece.text))
        return folded("thinking", [tag("span", "Thinking")], tag("div.plain", piece.text))

    return joined(tag("div.row", drawn(piece)) for piece in pieces if piece.text.strip())


def jobs(page_session: PageSession, chosen: JobInfo | None) -> Html:
    def row(job: JobInfo) -> Html:
        name = tag(
            f"button.job.{job.state}",
            tag("b", job.id),
            tag("span.subject", one_line(job.label, 300)),
            tag("span.facts", state_of(job)),
            data_job=job.id,
            aria_pressed=str(job == chosen).lower(),
        )
        record = job.record and tag("a", "Record", href=f"#{job.record}")
        stop = tag("button.small", "Stop", data_stop_job=job.id, aria_label=f"Stop {job.id}")
        return tag(
            "li", name, record, stop if job.state == "running" and page_session.writable else None
        )

    return joined(map(row, in_order(page_session.view.state.jobs)))


def _facts(page_session: PageSession, view: Snapshot) -> dict[str, Any]:
    info, state = view.info, view.state
    untitled = "Subagent" if info.parent else "New session"
    used = context_use(state.context, no_window="") if state.context else ""
    sandbox = ""
    if state.sandbox:
        sandbox = "sandbox+network" if state.sandbox.network else "sandbox"
    return {
        "title": one_line(info.title or info.gist, 200) or untitled,
        "folder": one_line(short_path(info.folder), 300),
        "model": one_line(state.model or info.model, 100),
        "figures": " · ".join(filter(None, (*goal_and_budget(state), used, cost(info.totals)))),
        "mode": state.mode,
        "modes": [*page_session.session.modes, state.mode],
        "sandbox": sandbox,
        "writable": page_session.writable,
        "running": state.running or state.progress is not None,
        "waiting": bool(state.cards),
        "jobs": len(state.jobs),
        "jobsRunning": sum(job.state == "running" for job in state.jobs),
    }


def _button(label: str, action: str) -> Html:
    return tag("button.small", label, data_do=action)


def _banners(page_session: PageSession, view: Snapshot) -> Iterator[Html]:
    if view.state.not_saved:
        text = f"Not saved: {view.state.not_saved}. Saving goes on by itself once it can."
        yield tag("p.banner.error", tag("span", text))
    if view.info.parent is not None:
        back = tag("a", "Back to its session", href=f"#{view.info.parent}")
        yield tag("p.banner", tag("span", "This is a subagent's record."), back)
    elif page_session.closed is not None:
        why, label, action = page_session.closed
        yield tag("p.banner", tag("span", why), _button(label, action))
    elif view.holder is not None:
        text = f"View only: {view.holder.description} holds this session. "
        text += _what_taking_over_stops(view.state)
        yield tag("p.banner", tag("span", text), _button("Take over", "take_over"))
    elif _lacks_model(page_session.session):
        text = "No model is set. Choose one with /login in Reprise's full screen, then look again."
        yield tag("p.banner", tag("span", text), _button("Look again", "reload"))


def _lacks_model(session: Session) -> bool:
    return session.is_open and not (session.view.state.model or session.settings.startup.has_model)


def _what_taking_over_stops(state: State) -> str:
    stopped = []
    if state.shell is not None:
        stopped.append(f"the command {one_line(state.shell, 60)}")
    elif state.running or state.waiting is not None:
        stopped.append("the running turn")
    if state.progress is not None:
        stopped.append(f"the work in hand ({one_line(state.progress.label, 60)})")
    if labels := [one_line(job.label, 60) for job in state.jobs if job.state == "running"]:
        stopped.append(f"{counted(len(labels), 'job')} ({one_line(', '.join(labels), 200)})")
    text = f"Taking over stops {' and '.join(stopped) or 'nothing'}"
    if state.queue:
        text += f", and leaves {counted(len(state.queue), 'waiting message')} unanswered"
    return text + "."


def _work(page_session: PageSession, view: Snapshot) -> Iterator[Html]:
    state = view.state
    if state.shell is not None:
        last_lines = page_session.session.state.output(None).rstrip().split("\n")[-_SHELL_LINES:]
        yield output_block("\n".join([f"$ {one_line(state.shell, 200)}", *last_lines]))
    if state.progress is not None:
        stop = _button("Stop", "stop") if page_session.writable else None
        yield tag("p.work.progress", *_progress(state.progress), stop)
    elif state.waiting is not None:
        why = f"at {clock_time(state.waiting.until)} · {one_line(state.waiting.reason, 300)}"
        wait = tag("time", data_until=f"{state.waiting.until:.1f}")
        yield tag("p.work", tag("b", "Retrying"), wait, tag("span", why))
    elif page_session.session.state.retry is not None:
        retry, until = page_session.session.state.retry
        why = f"attempt {retry.attempt} of {retry.attempts} · {one_line(retry.reason, 300)}"
        wait = tag("time", data_until=f"{until:.1f}")
        yield tag("p.work", tag("b", "Retrying"), wait, tag("span", why))
    elif state.running and all(card.background for card in state.cards):
        yield _doing(page_session, view)


def _doing(page_session: PageSession, view: Snapshot) -> Html:
    state, doing = view.state, "Working"
    if state.calls or state.shell is not None:
        doing = "Running"
    elif view.draft:
        doing = "Thinking" if view.draft[-1].kind == "thinking" else "Writing"
    todo = next((todo for todo in state.todos if todo.status == "in_progress"), None)
    outputs = page_session.session.state.outputs.values()
    prints = any(one.record is None for one in outputs) or state.shell is not None
    return tag(
        "p.work",
        tag("b", doing),
        tag("time", data_since=f"{page_session.began:.1f}") if page_session.began else None,
        tag("span", f"{one_line(todo.content, 200)} · {todo_tally(state.todos)}" if todo else ""),
        _button("To the background", "background") if prints and page_session.writable else None,
    )


def _progress(progress: Progress) -> Iterator[Html]:
    label = one_line(progress.label, 100)
    yield tag("b", label[:1].upper() + label[1:])
    count = f"{progress.done}/{progress.total}" if progress.total else ""
    if progress.total:
        yield tag("progress", value=str(progress.done), max=str(progress.total), aria_label=label)
        if progress.unit == "bytes":
            count = megabytes_of(progress.done, progress.total)
    yield tag("span", count)


def _queue(page_session: PageSession, view: Snapshot) -> Iterator[Html]:
    for one in view.state.queue:
        is_last = one is view.state.queue[-1] and page_session.writable
        yield tag(
            "p.queued",
            tag("b", "Steering" if one.steering else "Queued"),
            tag("span", one_line(one.text, 300)),
            _button("Take back", "withdraw") if is_last else None,
        )
