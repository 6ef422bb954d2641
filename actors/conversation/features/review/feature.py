"""Showing changes, reverting one hunk of them, and having a subagent review them."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import trio

from reprise.actors.conversation.feature import Expansion, Feature, Slash
from reprise.actors.conversation.features.jobs.subagents import Subagents
from reprise.actors.conversation.features.review import reviewer
from reprise.actors.conversation.features.review.changes import Changes, in_journal
from reprise.actors.conversation.features.review.hunks import beside_later_edits, reverted
from reprise.actors.conversation.features.rewind import preview_text
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.features.rewind.moves import plan_changes
from reprise.actors.conversation.features.rewind.restorer import Edit
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.approvals import Approvals
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import AssistantMessage, Text
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.review import SOURCES, RevertHunk, ShowChanges
from reprise.actors.protocol.rewind import FileLine, Preview
from reprise.actors.protocol.slash_commands import CommandInfo, split_command
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.figures import counted

_REQUEST = "Have a reviewer who has not seen this conversation look for faults in the changes."
_CALL = "review"
_NOTHING = "There are no changes to review."


class ReviewFeature(Feature):
    """`/review` is a turn whose answer is the report of a fresh read-only subagent. The
    conversation's own model is not asked, so it cannot soften the report, and the diff stays out
    of its context."""

    def __init__(
        self,
        services: Services,
        rewind: RewindFeature,
        subagents: Subagents,
        approvals: Approvals,
        max_result_chars: Callable[[], int],
    ) -> None:
        self._services = services
        self._rewind = rewind
        self._subagents = subagents
        self._approvals = approvals
        self._max_result_chars = max_result_chars

    def handlers(self) -> Handlers:
        return {ShowChanges: self._show, RevertHunk: self._revert}

    async def commands(self) -> Sequence[Slash]:
        return [Slash(CommandInfo("review", ""), self._command, replaceable=True)]

    async def _changes(self, request: ShowChanges) -> Changes:
        if request.source == "session":
            return await in_journal(self._services, request.start, request.end)
        from reprise.actors.conversation.features.review.git_changes import in_git
        from reprise.actors.conversation.features.worktrees.landing import access_of

        base = request.base if request.source == "branch" else None
        read = partial(in_git, self._services.folder, access_of(self._services), base)
        return await trio.to_thread.run_sync(read, abandon_on_cancel=True)

    async def _show(self, request: ShowChanges) -> Preview:
        found = await self._changes(request)
        lines = await trio.to_thread.run_sync(preview_text.with_diffs, found.effects, found.blobs)
        lines = preview_text.masked(lines, await self._services.current_mask())
        return Preview(files=tuple(lines), caveats=tuple(found.caveats), base=found.base)

    async def _revert(self, command: RevertHunk) -> None:
        services, name = self._services, command.name
        if services.publisher.state.mode == "read-only":
            raise Refused("invalid", "no file is changed in read-only mode: leave the plan first")
        with services.turn_lock.held("a revert"):
            found = await self._changes(command.shown)
            shown = (one for one in found.effects if one.version == command.version)
            change = next((one.change for one in shown if one.line.name == name), None)
            if change is None:
                raise Refused(
                    "invalid", f"{name} has changed since it was shown · nothing reverted"
                )
            if change.path in found.mixed:
                why = "this diff includes someone else's edit; use /diff turn or /diff working"
                raise Refused("invalid", f"{why} · nothing reverted")
            wanted = reverted(change, command.header, found.blobs)
            wanted = await trio.to_thread.run_sync(beside_later_edits, wanted, found.blobs)
            effects, record = await trio.to_thread.run_sync(
                plan_changes, str(services.folder), [wanted], found.blobs
            )
            if trouble := next((line for line, _ in effects if line.trouble), None):
                why = (
                    f"{name} has changed since" if trouble.trouble == "conflict" else trouble.reason
                )
                raise Refused("invalid", f"{why} · nothing reverted")
            if not record.changes:
                raise Refused("invalid", f"{name} no longer has that change")
            note = (
                f"The user reverted the hunk {command.header} of {name}. Do not make that change "
                "again unasked, and read the file again before editing it."
            )
            edit = Edit(title=f"the revert of a hunk in {name}", note=note)
            await self._rewind.edit(edit, record, found.blobs)

    async def _command(self, words: str) -> Expansion | str:
        if self._services.turn_lock.holder is None and not (await self._subject(words))[1].files:
            return _NOTHING
        return Expansion(_REQUEST, own_turn=True)

    async def _subject(self, words: str) -> tuple[ShowChanges, Preview, str]:
        """What to review, its changes, and the words that are left to say what to look at. Unless
        they choose, it is the first of the working tree, the branch and the session to have any."""
        first, _, rest = words.partition(" ")
        base, _, after_base = rest.strip().partition(" ")
        if source := SOURCES.get(first):
            tries = [(ShowChanges(source=source), rest)]
            if source == "branch":
                tries.insert(0, (ShowChanges(source=source, base=base), after_base))
        else:
            tries = [(ShowChanges(source=one), words) for one in ("working", "branch", "session")]
        for request, focus in tries[:-1]:
            try:
                if (changes := await self._show(request)).files or source:
                    return request, changes, focus
            except Refused as refusal:
                if refusal.code != "missing":  # there is no repository, or no such base
                    raise
        request, focus = tries[-1]
        return request, await self._show(request), focus

    async def answer_instead(self) -> AssistantMessage | Halt | None:
        journal = self._services.journal
        prompt = opening_prompt(journal.entries)
        if prompt is None or not (prompt.expansion or "").endswith(_REQUEST):
            return None
        piped = (prompt.expansion or "").removesuffix(_REQUEST)
        _, words = split_command(prompt.text) or ("", "")
        try:
            request, changes, focus = await self._subject(words)
            given = "\n\n".join([focus, piped, *(one.text for one in prompt.attachments)]).strip()
            text = await self._report(request.title(changes), changes, given)
        except Refused as refusal:
            return Halt(outcome="failed", reason=refusal.text)
        journal.append(answer := AssistantMessage(blocks=(Text(text=text),)))
        return answer

    async def _report(self, title: str, changes: Preview, focus: str) -> str:
        if not changes.files:
            return _NOTHING
        services, room = self._services, 2 * self._max_result_chars()
        task = reviewer.task(title, changes, services.mask.text(focus), self._may_read, room)
        scope = f"{title}, {counted(len(changes.files), 'file')}"
        services.publisher.update(progress=Progress(label=f"reviewing: {scope.lower()}"))
        recovery.record_running(services.journal, _CALL, None)  # after a crash, it starts afresh
        try:
            report = await self._subagents.run(_CALL, "Review", task, reviewer.REVIEWER, False)
        finally:
            recovery.record_running(services.journal, _CALL, None)
            services.publisher.update(progress=None)
        if report.failed:
            raise Refused("invalid", report.text)
        if withheld := [line.name for line in changes.files if not self._may_read(line)]:
            names = preview_text.name_list(withheld)
            return f"{report.text}\n\nNot shown to the reviewer, who may not read them: {names}"
        return report.text

    def _may_read(self, line: FileLine) -> bool:
        """The reviewer is sent only what it could read without asking, and no credential file."""
        names = filter(None, (line.name, line.source))
        paths = tuple(os.path.normpath(self._services.folder / name) for name in names)
        action = Action(tool="read_file", kind="read", paths=paths)
        return not any(map(is_credential, paths)) and self._approvals.lets_read(action)
