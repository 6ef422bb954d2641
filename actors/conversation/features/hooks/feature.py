"""Hooks: the user's commands, run at events with JSON on their input. See docs/hooks.md."""

import json
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import trio
from pydantic import Field

from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.features.plugins.isolated import in_worktree
from reprise.actors.conversation.features.plugins.sources import process_context
from reprise.actors.conversation.features.rewind.recorded_calls import RecordedCalls
from reprise.actors.conversation.prompt.documents import literal
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import AssistantMessage, ToolCall, ToolResult, new_key
from reprise.actors.protocol.context import Compaction, Trigger
from reprise.actors.protocol.entries import Halt, Reminder
from reprise.actors.protocol.job import HookEnded, RunHook
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.plugins import Hook, HookEvent
from reprise.actors.settings.rules import is_named
from reprise.actors.text.safe_text import as_printed, head_and_tail, one_line

BLOCKING_EXIT_CODE = 2
CLOSE_WITHIN_S = 3.0
_MAX_CHARS = 10_000
_EVENTS_READ_BY_MODEL = ("session.start", "turn.start", "tool.after")
_SLOT = "turn_hooks"
_SESSION_SLOT = "session_hooks"

HookInput = dict[str, Any]


class _BegunHooks(Value):
    """How many hooks of each of this turn's events have begun, so that none runs twice."""

    by_event: dict[str, int] = Field(default_factory=dict)


class _BegunSession(Value):
    """How many `session.start` hooks have begun since the conversation was opened, and what they
    printed that the model has not read yet. A crash does not open the conversation anew."""

    socket: str | None
    count: int
    unread: tuple[str, ...]


class HooksFeature(Feature):
    """Runs the hooks of an event one after another, each in a job actor, and masks their output."""

    def __init__(self, services: Services, recorded: RecordedCalls) -> None:
        self._services = services
        self._recorded = recorded
        self._begun = False
        self._start_hooks = 0  # how many of them have begun
        self._notes: list[str] = []
        self._background_done: trio.Event | None = None

    async def commands(self) -> Sequence[Slash]:
        return [built_in("hooks", partial(list_hooks, self._services))]

    async def load(self) -> None:
        journal = self._services.journal
        saved = journal.get(_SESSION_SLOT, _BegunSession)
        if saved and saved.socket == journal.socket:
            self._start_hooks, self._notes = saved.count, list(saved.unread)

    def configure(self) -> None:
        if self._services.capabilities.works_ahead or self._start_hooks:
            self._begin_session()

    async def recover(self) -> None:
        if not (self._services.goes_on and recovery.TURN in self._services.journal.slots):
            self.turn_ended()

    async def before_resume(self) -> None:
        self._begin_session()

    async def before_turn(self) -> None:
        if not self._services.settings.hooks:
            return
        self._begin_session()
        await self._wait_for_background()
        self.after_tools()
        await self._run_once("turn.start", {"prompt": self._prompt()})

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        await self._run_once("turn.end", _ending(ending))

    def turn_interrupted(self, halt: Halt) -> None:
        """Whoever stopped the turn does not wait."""
        hooks = self._hooks_for("turn.end")[self._begun_hooks().get("turn.end", 0) :]
        self._run_in_background(hooks, _ending(halt))

    def turn_ended(self) -> None:
        self._services.journal.put(_SLOT, None)

    async def before_tool(self, call: ToolCall, action: Action) -> str | None:
        """Why the call must not run. A guard that is broken blocks: a call cannot be taken back."""
        for hook in self._hooks_for("tool.before", call.name):
            ended = await self._run(hook, _call(call, action))
            if ended.code == BLOCKING_EXIT_CODE:
                return f"Not run: {_objection(hook, ended)}"
            if ended.code != 0:
                self._warn(hook, ended, f"{call.name} was not run")
                return f"Not run: {_title(hook)}, which guards it, {ended.how}. Tell the user."
        return None

    async def after_tool(self, call: ToolCall, action: Action, result: ToolResult) -> None:
        if hooks := self._hooks_for("tool.after", call.name):
            payload = _call(call, action) | {"status": result.status, "output": result.text}
            await self._run_all(hooks, payload)

    async def before_compaction(self, trigger: Trigger, hint: str) -> None:
        """Raises `Refused` if it is blocked. A guard that is broken does not block: a compaction
        can be undone, and without one the conversation could not go on."""
        for hook in self._hooks_for("compact.before"):
            ended = await self._run(hook, {"trigger": _trigger(trigger), "hint": hint})
            if ended.code == BLOCKING_EXIT_CODE:
                raise Refused("invalid", one_line(_objection(hook, ended), 400))
            if ended.code != 0:
                self._warn(hook, ended, "the compaction goes ahead")

    async def after_compaction(self, record: Compaction) -> None:
        payload = record.model_dump(include={"summary", "tokens_before", "tokens_after"})
        await self._run_all(
            self._hooks_for("compact.after"), {"trigger": _trigger(record.trigger), **payload}
        )

    async def stop(self, why: str) -> None:
        self._save_session()

    async def stopped(self, why: str) -> None:
        if self._begun:
            self._begun = False
            self._run_in_background(self._hooks_for("session.end"), {"reason": why})
        with trio.move_on_after(CLOSE_WITHIN_S) as limit:
            await self._wait_for_background()
        if limit.cancelled_caught:
            self._services.publisher.warn(
                "hooks that were still running were ended with the session"
            )

    def after_tools(self) -> None:
        """Give the model what hooks have printed for it."""
        while self._notes:
            self._services.journal.append(Reminder(topic="hook", text=self._notes.pop(0)))
            self._save_session()

    async def run(self, event: HookEvent, payload: HookInput) -> None:
        await self._run_all(self._hooks_for(event), payload)

    def _hooks_for(self, event: HookEvent, tool: str = "") -> list[Hook]:
        services = self._services
        if services.delegation is not None and event.startswith(("session.", "turn.")):
            return []
        return [h for h in services.settings.hooks if h.event == event and is_named(tool, h.tools)]

    def _begin_session(self) -> None:
        if (
            self._services.settings.hooks
            and not self._begun
            and self._services.turn_lock.closing is None
        ):
            self._begun = True
            resumed = any(one.body.type == "assistant" for one in self._services.journal.entries)
            hooks = self._hooks_for("session.start")[self._start_hooks :]
            self._run_in_background(hooks, {"resumed": resumed})

    def _save_session(self) -> None:
        journal, unread = self._services.journal, tuple(self._notes)
        saved = _BegunSession(socket=journal.socket, count=self._start_hooks, unread=unread)
        is_open = self._start_hooks and self._services.turn_lock.closing is None
        journal.put(_SESSION_SLOT, saved if is_open else None)

    def _run_in_background(self, hooks: Sequence[Hook], payload: HookInput) -> None:
        """Run hooks while the user goes on, but after any that were started this way before."""

        async def run(earlier: trio.Event | None, done: trio.Event) -> None:
            if earlier is not None:
                await earlier.wait()
            await self._run_all(hooks, payload)
            done.set()

        if hooks:
            earlier, self._background_done = self._background_done, trio.Event()
            self._services.nursery.start_soon(run, earlier, self._background_done)

    async def _wait_for_background(self) -> None:
        if self._background_done is not None:
            await self._background_done.wait()

    def _prompt(self) -> str | None:
        message = opening_prompt(self._services.journal.entries)
        return None if message is None else message.expansion or message.text

    def _begun_hooks(self) -> dict[str, int]:
        return (self._services.journal.get(_SLOT, _BegunHooks) or _BegunHooks()).by_event

    async def _run_once(self, event: HookEvent, payload: HookInput) -> None:
        journal, begun = self._services.journal, self._begun_hooks()
        for number, hook in enumerate(self._hooks_for(event), 1):
            if number > begun.get(event, 0):
                journal.put(_SLOT, _BegunHooks(by_event=begun | {event: number}))
                await journal.saved()
                await self._run_all([hook], payload)
                if event in _EVENTS_READ_BY_MODEL:
                    self.after_tools()

    async def _run_all(self, hooks: Sequence[Hook], payload: HookInput) -> None:
        for hook in hooks:
            if hook.event == "session.start":
                self._start_hooks += 1
                self._save_session()
                await self._services.journal.saved()
            ended = await self._run(hook, payload)
            after = f" after {payload['tool']}" if "tool" in payload else ""
            if ended.code == BLOCKING_EXIT_CODE and hook.event == "tool.after":
                output = _shown(f"{ended.output}\n{ended.errors}")
                self._notes.append(f"The user's hook {hook.label} found fault{after}:\n{output}")
            elif ended.code != 0:
                self._warn(hook, ended, "going on")
            elif hook.event in _EVENTS_READ_BY_MODEL and (output := _shown(ended.output)):
                self._notes.append(f"The user's hook {hook.label} printed{after}:\n{output}")
                self._save_session()

    async def _run(self, hook: Hook, payload: HookInput) -> HookEnded:
        services = self._services
        common = {
            "event": hook.event,
            "session": services.top_session,
            "subagent": services.session if services.delegation else None,
            "folder": str(services.folder),
        }
        run = self._run_as_claude if hook.dialect == "claude" else self._run_with
        return await run(hook, common | payload)

    async def _run_as_claude(self, hook: Hook, payload: HookInput) -> HookEnded:
        """There, only the exit code 2 or an answer in JSON blocks a call."""
        from reprise.actors.settings.other_agents import hooks as claude

        root = shlex.quote(str(repository_root(self._services.folder)))
        command = f"export CLAUDE_PROJECT_DIR={root}; {hook.command}"
        for given in claude.inputs(hook, payload):
            ended = await self._run_with(hook.model_copy(update={"command": command}), given)
            if ended.code == 0:
                objection, output = claude.answer(hook, ended.output)
                ended = ended.model_copy(update={"output": output})
                if objection is not None:
                    return HookEnded(code=BLOCKING_EXIT_CODE, how="objected", errors=objection)
            elif ended.code in (None, BLOCKING_EXIT_CODE) or hook.event != "tool.before":
                break
            else:
                self._warn(hook, ended, "going on")
                ended = HookEnded(code=0, how=ended.how)
        return ended

    async def _run_with(self, hook: Hook, payload: HookInput) -> HookEnded:
        services = self._services
        is_guard = hook.event == "tool.before"  # it only judges, and a worktree may lack its script
        folder = in_worktree(services, hook.cwd) if hook.cwd and not is_guard else hook.cwd
        where = process_context(services, folder, finds_worktree_code=not is_guard)
        given = json.dumps(payload, ensure_ascii=False).encode() + b"\n"
        call = f"{payload['call']}.{hook.event[5:]}" if "call" in payload else new_key()
        actor, spool = "", None
        try:
            actor = await services.spawn("job")
            if hook.event.startswith(("tool.", "turn.")):  # the others belong to no turn
                spool = await self._recorded.begin(actor, call, hook.command, where.folder)
            request = RunHook(
                command=hook.command,
                process_context=where,
                input=given,
                timeout_s=hook.timeout_s,
                spool=spool,
            )
            ended = await services.mailbox.call(actor, request)
        except Refused:
            return HookEnded(code=None, how="was lost with the process that watched it")
        finally:
            await self._recorded.collect(actor, call)
            services.dismiss_soon(actor)
        if not (ended.output or ended.errors):
            return ended
        masked = (await services.current_mask()).text
        return ended.model_copy(
            update={"output": masked(ended.output), "errors": masked(ended.errors)}
        )

    def _warn(self, hook: Hook, ended: HookEnded, outcome: str) -> None:
        output = one_line((ended.errors.strip() or ended.output.strip())[-300:], 300)
        self._services.publisher.warn(
            f"{_title(hook)} {ended.how}{output and ': '}{output} ({outcome})"
        )


def _title(hook: Hook) -> str:
    return f"the {hook.event} hook {hook.label}"


def _objection(hook: Hook, ended: HookEnded) -> str:
    output = _shown(ended.errors) or _shown(ended.output)
    return f"the hook {hook.label} blocked it{output and ': '}{output}"


def _shown(output: str) -> str:
    return as_printed(head_and_tail(output.strip(), _MAX_CHARS, "the hook printed too much"))


def _call(call: ToolCall, action: Action) -> HookInput:
    arguments = call.arguments
    if action.folder and not arguments.get("workdir"):  # an earlier command has changed folder
        arguments = arguments | {"workdir": action.folder}
    return {"call": call.id, "tool": call.name, "arguments": arguments, "paths": action.paths}


def _ending(ending: AssistantMessage | Halt) -> HookInput:
    if isinstance(ending, Halt):
        return {"outcome": ending.outcome, "text": "", "reason": ending.reason}
    return {"outcome": "done", "text": ending.text, "reason": ""}


def _trigger(trigger: Trigger) -> str:
    return "manual" if trigger == "manual" else "auto"


async def list_hooks(services: Services, _words: str) -> str:
    return await trio.to_thread.run_sync(
        describe_hooks,
        services.settings.hooks,
        services.home,
        services.folder,
        services.environment,
    )


def describe_hooks(
    in_force: Sequence[Hook], home: Home, folder: Path, environment: Mapping[str, str] = {}
) -> str:
    """Settings do not keep where they came from, so the files are read again."""
    from reprise.actors.settings import loader, trust

    root = repository_root(folder)
    is_trusted = bool(trust.covering(trust.listed(home), root))
    unplaced, parts = list(in_force), []
    for path, hooks in loader.hooks_by_file(home, folder, environment).items():
        may_run = is_trusted or path == home.config
        why_not = (
            "it is new since the settings were read" if may_run else "the folder is not trusted"
        )
        rows = []
        for hook in hooks:
            if hook in unplaced:
                unplaced.remove(hook)
                rows.append(_row(hook))
            else:
                rows.append(f"{_row(hook)} · **off**: {why_not}")
        if rows:
            parts += [f"From {literal(path)}:", "\n".join(rows)]
    if unplaced:
        parts += ["No longer in a file, but on until the settings are read again:"]
        parts += ["\n".join(map(_row, unplaced))]
    nothing = f"No hook is set up. Add a [[hooks]] table to {home.config}"
    return "\n\n".join(parts) or literal(nothing)


def _row(hook: Hook) -> str:
    tools = "" if hook.tools == ("*",) else f" ({', '.join(hook.tools)})"
    name = f" {hook.label}" if hook.name else ""
    return f"- **{hook.event}**{literal(f'{tools}{name}: {one_line(hook.command, 200)}')}"
