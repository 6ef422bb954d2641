"""What is copied across a compaction word for word, since a summary may omit anything."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reprise.actors.conversation.context.budget import Budget, message_tokens
from reprise.actors.conversation.context.messages import HISTORY_FOLDER, without_media
from reprise.actors.conversation.context.need import working_files
from reprise.actors.conversation.context.projection import ContextItem, Projection, pins_after
from reprise.actors.conversation.prompt.history import message_of
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.context import Carried, FileCall, Pin, Unpin
from reprise.actors.protocol.entries import Halt, Todo
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.job import JobInfo
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.text.tokens import clipped, estimate

REQUEST_SHORTENED = "your latest message had to be shortened"
_MAX_WORDS_TOKENS = 8000
_LONG_MESSAGE_TOKENS = 200
_MAX_SKILL_TOKENS = 25_000
_MAX_PATHS_TOKENS = 4000
_ELSEWHERE = f"see {HISTORY_FOLDER}/"
_LOADED_SKILL = re.compile(r'<skill name="([\w-]+)">\n.*\n</skill>', re.DOTALL)
_RULE = re.compile(
    r"\b(always|never|must|don['’]?t|do not|rules?|remember|from now on|going forward|avoid|only"
    r"|prefer|whenever|every time|make sure|important|not allowed|under no)\b"
    r"|(^|[.!?:] )(use|keep|no) |不要|必须|总是|记住",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class CurrentState:
    """The to-do list, jobs and plan as they are now, which the covered entries may not show."""

    todos: Sequence[Todo] = ()
    jobs: Sequence[JobInfo] = ()
    plan_path: str = ""
    plan: str = ""
    masked: Callable[[str], str] = str  # hides the secrets that are known by now
    outdated: Collection[str] = ()  # the files that are no longer as the model last had them


def candidates(
    view: Projection, cut: int, budget: Budget, current: CurrentState
) -> Iterator[tuple[Carried, tuple[str, ...]]]:
    """The full carry-over and then ever smaller ones, each with what it omits, for the user."""
    carried = carry_over(view, cut, budget, current)
    yield carried, ()
    if carried.files:
        carried = carried.model_copy(update={"files": ()})
        yield carried, ()
    dropped: dict[str, object] = {"words": (), "changed": (), "read": ()}
    dropped["plan"] = current.plan_path if current.plan else ""
    dropped["skills"] = dict.fromkeys(carried.skills, "")
    carried = carried.model_copy(update=dropped)
    yield carried, ("no room to repeat your earlier messages",)
    for share in (2, 4, 16) if carried.request else ():
        room = budget.free // share // len(carried.request)
        clip = {"request": tuple(_clip(message, room) for message in carried.request)}
        yield carried.model_copy(update=clip), (REQUEST_SHORTENED,)


def carry_over(view: Projection, cut: int, budget: Budget, current: CurrentState) -> Carried:
    before = view.compaction.carried if view.compaction else Carried()
    covered, free = view.items[:cut], budget.free
    earlier, request = _users_messages(before, covered, view.items[cut:], free // 4)
    if _has_ended(view.items, before.answered):
        request = tuple(map(_without_attachments, request))
    words = [*before.words, *(_without_attachments(message).text for message in earlier)]
    bodies = [item.entry.body for item in covered]
    pins = pins_after(before.pins, (one for one in bodies if isinstance(one, Pin | Unpin)))
    pinned = {pin.text for pin in view.pins}
    changed = _newest([*before.changed, *_changed(covered)], min(_MAX_PATHS_TOKENS, free // 10))
    read = [path for path in (*before.read, *_read(covered)) if path not in changed]
    plan = clipped(current.plan, min(4000, free // 10), "read the file for the rest")
    files = working_files(view, cut, budget, current.outdated)
    running = [job for job in current.jobs if job.state == "running"]
    return Carried(
        request=request,
        answered=bool(request) and _has_ended(covered, before.answered),
        words=_choose_messages(
            [one for one in words if one not in pinned], min(_MAX_WORDS_TOKENS, free // 8)
        ),
        pins=pins,
        changed=changed,
        read=_newest(read, min(500, free // 50)),
        files=tuple(_masked(one, current) for one in files),
        versions=before.versions | dict(_versions(covered)),
        todos=_todos(current.todos, free // 10),
        jobs=tuple(f"{job.id} {one_line(job.label, 80)} (log: {job.log})" for job in running),
        plan=f"{current.plan_path}\n{plan}" if plan else "",
        skills=_skills(before.skills, covered, min(_MAX_SKILL_TOKENS, free // 4)),
    )


def _masked(one: FileCall, current: CurrentState) -> FileCall:
    result = one.result.model_copy(update={"text": current.masked(one.result.text)})
    return one.model_copy(update={"result": result})


def _skills(before: dict[str, str], covered: Sequence[ContextItem], room: int) -> dict[str, str]:
    """Keep each skill whole or by name alone, since half of a procedure is worse than none. The
    latest have the first claim on `room`."""
    skills = dict(before)
    for item in covered:
        match item.entry.body:
            case (
                ToolResult(name="skill", status="ok", text=text) | UserMessage(expansion=str(text))
            ):
                if loaded := _LOADED_SKILL.match(text):
                    skills.pop(loaded[1], None)
                    skills[loaded[1]] = loaded[0]
    for name in reversed(skills):
        if (cost := estimate(skills[name])) > room:
            skills[name] = ""
        else:
            room -= cost
    return skills


def _users_messages(
    before: Carried, covered: Sequence[ContextItem], kept: Sequence[ContextItem], room: int
) -> tuple[list[UserMessage], tuple[UserMessage, ...]]:
    """Return the messages of earlier turns, and those of the latest turn."""
    said = [*before.request]
    for item in covered:
        if isinstance(body := item.entry.body, UserMessage):
            assert isinstance(item.message, UserMessage)
            whole = body.model_copy(update={"text": body.expansion or body.text, "expansion": None})
            said.append(whole if item.kept_chars is None else item.message)
    if any(isinstance(one.entry.body, UserMessage) and not one.entry.body.steering for one in kept):
        return said, ()
    opener = max((at for at, message in enumerate(said) if not message.steering), default=0)
    earlier, request = said[:opener], said[opener:]
    while len(request) > 2 and sum(message_tokens(_as_sent(one)) for one in request[1:-1]) > room:
        earlier.append(request.pop(1))
    return earlier, tuple(request)


def _as_sent(message: UserMessage) -> UserMessage:
    sent = message_of(message)
    assert isinstance(sent, UserMessage)
    return sent


def _without_attachments(message: UserMessage) -> UserMessage:
    names = [one.name for one in message.attachments] + [one.name for one in message.media]
    note = f"\n[attached, and no longer shown: {', '.join(names)}]" if names else ""
    return UserMessage(text=message.text + note, steering=message.steering)


def _has_ended(covered: Sequence[ContextItem], otherwise: bool) -> bool:
    for item in reversed(covered):
        match item.entry.body:
            case Halt():
                return True
            case AssistantMessage() as answer:
                return not answer.calls
            case UserMessage():
                return False
    return otherwise


def _choose_messages(words: Sequence[str], room: int) -> tuple[str, ...]:
    """If not all fit, prefer the first (which set the task), then rules, then the other early ones,
    then the newest."""
    texts = list(dict.fromkeys(text for text in words if text.strip()))
    if sum(estimate(text) + 8 for text in texts) > room:
        texts = [_abridged(text, min(room // 4, _LONG_MESSAGE_TOKENS)) for text in texts]
    rules = [at for at, text in enumerate(texts) if at and _RULE.search(text)]
    if sum(estimate(texts[at]) + 8 for at in rules) > room // 2:
        for at in rules:
            texts[at] = "\n".join(_rules_in(texts[at]))
    rules.sort(key=lambda at: len(texts[at]))
    chosen: set[int] = set()
    used = 0
    order = range(len(texts))
    claims = ((order[:1], room), (rules, room * 9 // 10), (order, room // 2), (order[::-1], room))
    for indexes, limit in claims:
        for at in indexes:
            cost = estimate(texts[at]) + 8
            if at not in chosen and used + cost <= limit:
                chosen.add(at)
                used += cost
    return tuple(texts[at] for at in sorted(chosen))


def _rules_in(text: str) -> list[str]:
    return list(filter(_RULE.search, re.split(r"(?<=[.!?。])\s+|\n", text)))


def _abridged(text: str, room: int) -> str:
    """Its start and end, and as much again of the sentences in between that read like rules."""
    if estimate(text) <= room * 2 + 10:  # so that it is not abridged again at each compaction
        return text
    short = clipped(text, room, _ELSEWHERE)
    rules = [rule for rule in _rules_in(text) if rule not in short]
    return "\n".join([short, *_newest(sorted(rules, key=len, reverse=True), room)])


def _clip(message: UserMessage, room: int) -> UserMessage:
    message = _as_sent(message)
    if message_tokens(message) <= room:
        return message
    short = message.model_copy(update={"text": clipped(message.text, room, _ELSEWHERE)})
    return without_media(short, len(message.media))


def _changed(items: Iterable[ContextItem]) -> Iterator[str]:
    for item in items:
        if isinstance(body := item.entry.body, FileChanges):
            names = (clean(one.path.removeprefix(f"{body.workspace}/")) for one in body.changes)
            yield from (name for name in names if "/.git/" not in f"/{name}")


def _read(items: Iterable[ContextItem]) -> Iterator[str]:
    for item in items:
        result = item.entry.body
        if item.call and isinstance(result, ToolResult) and result.status == "ok":
            path = item.call.arguments.get("path")
            if result.name == "read_file" and isinstance(path, str):
                yield path


def _versions(items: Iterable[ContextItem]) -> Iterator[tuple[str, str]]:
    for item in items:
        if isinstance(body := item.entry.body, ToolResult | UserMessage):
            yield from ((view.path, view.version) for view in body.views if view.version)


def _newest(lines: Sequence[str], room: int) -> tuple[str, ...]:
    kept = []
    for line in dict.fromkeys(reversed(lines)):
        room -= estimate(line) + 1
        if room < 0:
            break
        kept.append(line)
    return tuple(kept[::-1])


def _todos(todos: Sequence[Todo], room: int) -> tuple[str, ...]:
    """If not all fit, drop the completed items first, and then the last ones."""
    lines = [f"[{todo.status}] {one_line(todo.content, 300)}" for todo in todos]
    if estimate("\n".join(lines)) > room:
        lines = [line for line in lines if not line.startswith("[completed]")]
    kept = _newest(lines[::-1], max(room, 200))[::-1]
    more = len(set(lines)) - len(kept)
    return (*kept, f"(and {more} more; {_ELSEWHERE})") if more else kept
