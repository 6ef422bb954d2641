"""What is brought across a compaction by code, whatever the summary says."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.forms import HISTORY, weigh, without_media
from reprise.actors.conversation.context.projection import Item, Projection, pins_after
from reprise.actors.conversation.features.skills.files import loaded_in
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.context import Carried, Pin, Unpin
from reprise.actors.protocol.entries import Halt, Todo
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.job import JobInfo
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.tokens import clipped, estimate

_MOST_WORDS = 8000
_MOST_SKILLS = 25_000
_ELSEWHERE = f"see {HISTORY}/"
_RULE = re.compile(
    r"\b(always|never|must|don['’]?t|do not|rule|remember|from now on|avoid)\b|不要|必须|总是|记住",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Live:
    """What is true now, rather than what the covered entries say."""

    todos: Sequence[Todo] = ()
    jobs: Sequence[JobInfo] = ()
    plan_path: str = ""
    plan: str = ""


@dataclass(frozen=True)
class Load:
    carried: Carried
    omissions: tuple[str, ...] = ()


def loads(view: Projection, cut: int, budget: Budget, live: Live) -> Iterator[Load]:
    """What to carry, and then less and less, for when that does not fit."""
    load = Load(carry(view, cut, budget, live))
    yield load
    spare: dict[str, object] = {"words": (), "changed": (), "read": ()}
    spare["plan"] = live.plan_path if live.plan else ""
    spare["skills"] = dict.fromkeys(load.carried.skills, "")
    load = Load(load.carried.model_copy(update=spare), ("no room to repeat your earlier messages",))
    yield load
    for share in (2, 4, 16) if load.carried.request else ():
        room = budget.free // share // len(load.carried.request)
        request = tuple(_clip(message, room) for message in load.carried.request)
        carried = load.carried.model_copy(update={"request": request})
        yield replace(load, carried=carried, omissions=("your latest message had to be shortened",))


def carry(view: Projection, cut: int, budget: Budget, live: Live) -> Carried:
    before = view.compaction.carried if view.compaction else Carried()
    covered, free = view.items[:cut], budget.free
    earlier, request = _users_messages(before, covered, view.items[cut:], free // 4)
    words = [*before.words, *earlier]
    bodies = [item.entry.body for item in covered]
    pins = pins_after(before.pins, (one for one in bodies if isinstance(one, Pin | Unpin)))
    pinned = {pin.text for pin in view.pins}
    changed = _newest([*before.changed, *_changed(covered)], min(1000, free // 30))
    read = [path for path in (*before.read, *_read(covered)) if path not in changed]
    plan = clipped(live.plan, min(4000, free // 10), "read the file for the rest")
    running = [job for job in live.jobs if job.state == "running"]
    return Carried(
        request=request,
        answered=bool(request) and _has_ended(covered, before.answered),
        words=_chosen([one for one in words if one not in pinned], min(_MOST_WORDS, free // 8)),
        pins=pins,
        changed=changed,
        read=_newest(read, min(500, free // 50)),
        versions=before.versions | dict(_versions(covered)),
        todos=_todos(live.todos, free // 10),
        jobs=tuple(f"{job.id} {one_line(job.label, 80)} (log: {job.log})" for job in running),
        plan=f"{live.plan_path}\n{plan}" if plan else "",
        skills=_skills(before.skills, covered, min(_MOST_SKILLS, free // 4)),
    )


def _skills(before: dict[str, str], covered: Sequence[Item], room: int) -> dict[str, str]:
    """Whole or by name alone, since half of a procedure is worse than none. The latest go first."""
    skills = dict(before)
    for item in covered:
        match item.entry.body:
            case (
                ToolResult(name="skill", status="ok", text=text) | UserMessage(expansion=str(text))
            ):
                if loaded := loaded_in(text):
                    skills.pop(loaded[0], None)
                    skills[loaded[0]] = loaded[1]
    for name in reversed(skills):
        if (cost := estimate(skills[name])) > room:
            skills[name] = ""
        else:
            room -= cost
    return skills


def _users_messages(
    before: Carried, covered: Sequence[Item], kept: Sequence[Item], room: int
) -> tuple[list[str], tuple[UserMessage, ...]]:
    """Those of finished turns as text, and those of the latest turn as they were sent."""
    said = [*before.request]
    for item in covered:
        if isinstance(item.entry.body, UserMessage) and isinstance(item.message, UserMessage):
            said.append(item.message)
    if any(isinstance(one.entry.body, UserMessage) and not one.entry.body.steering for one in kept):
        return [message.text for message in said], ()
    opener = max((at for at, message in enumerate(said) if not message.steering), default=0)
    earlier, request = said[:opener], said[opener:]
    while len(request) > 2 and sum(map(weigh, request[1:-1])) > room:
        earlier.append(request.pop(1))
    return [message.text for message in earlier], tuple(request)


def _has_ended(covered: Sequence[Item], otherwise: bool) -> bool:
    for item in reversed(covered):
        match item.entry.body:
            case Halt():
                return True
            case AssistantMessage() as answer:
                return not answer.calls
            case UserMessage():
                return False
    return otherwise


def _chosen(words: Sequence[str], room: int) -> tuple[str, ...]:
    """When not all fit: the first, which set the task; those that read like rules; the newest."""
    texts = list(dict.fromkeys(text for text in words if text.strip()))
    if sum(estimate(text) + 8 for text in texts) > room:
        texts = [clipped(text, room // 4, _ELSEWHERE) for text in texts]
    rules = [at for at, text in enumerate(texts) if _RULE.search(text)]
    chosen: set[int] = set()
    used = 0
    order = range(len(texts))
    for candidates, limit in ((order, room // 3), (rules, room * 3 // 4), (order[::-1], room)):
        for at in candidates:
            cost = estimate(texts[at]) + 8
            if at not in chosen and used + cost <= limit:
                chosen.add(at)
                used += cost
    return tuple(texts[at] for at in sorted(chosen))


def _clip(message: UserMessage, room: int) -> UserMessage:
    if weigh(message) <= room:
        return message
    short = message.model_copy(update={"text": clipped(message.text, room, _ELSEWHERE)})
    return without_media(short, len(message.media))


def _changed(items: Iterable[Item]) -> Iterator[str]:
    for item in items:
        if isinstance(body := item.entry.body, FileChanges):
            yield from (change.path.removeprefix(f"{body.workspace}/") for change in body.changes)


def _read(items: Iterable[Item]) -> Iterator[str]:
    for item in items:
        result = item.entry.body
        if item.call and isinstance(result, ToolResult) and result.status == "ok":
            path = item.call.arguments.get("path")
            if result.name == "read_file" and isinstance(path, str):
                yield path


def _versions(items: Iterable[Item]) -> Iterator[tuple[str, str]]:
    for item in items:
        if isinstance(result := item.entry.body, ToolResult) and result.status == "ok":
            yield from ((view.path, view.version) for view in result.views if view.version)


def _newest(lines: Sequence[str], room: int) -> tuple[str, ...]:
    kept = []
    for line in dict.fromkeys(reversed(lines)):
        room -= estimate(line) + 1
        if room < 0:
            break
        kept.append(line)
    return tuple(kept[::-1])


def _todos(todos: Sequence[Todo], room: int) -> tuple[str, ...]:
    """Those that are done give way first, then the last ones."""
    lines = [f"[{todo.status}] {one_line(todo.content, 300)}" for todo in todos]
    if estimate("\n".join(lines)) > room:
        lines = [line for line in lines if not line.startswith("[completed]")]
    kept = _newest(lines[::-1], max(room, 200))[::-1]
    more = len(set(lines)) - len(kept)
    return (*kept, f"(and {more} more; {_ELSEWHERE})") if more else kept
