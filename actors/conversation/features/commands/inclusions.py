"""What a command or a skill takes in: its arguments, @files, and the output of !`commands`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from reprise.actors.conversation.feature import Expansion
from reprise.actors.conversation.features.agents.models import on_own_server
from reprise.actors.conversation.features.commands import template
from reprise.actors.conversation.features.jobs.feature import JobsFeature
from reprise.actors.conversation.prompt import front_matter, instructions
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.prompt.documents import Place, enclosed
from reprise.actors.conversation.prompt.front_matter import Definition
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import ToolCall, new_key
from reprise.actors.protocol.entries import Reminder
from reprise.actors.protocol.events import Progress
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import clean, head_and_tail, one_line, visible

_MAX_FILES = 20
_MAX_OUTPUT_CHARS = 30_000
_NOT_APPLIED = ("disallowed-tools", "hooks")


class Inclusions:
    """Fills in commands and skills. A file is taken in only if reading it would not ask. A shell
    command needs a trusted folder, and is then judged as one of the model's would be.

    `use_model` is given the model that a command names, as that command's turn begins."""

    def __init__(
        self,
        services: Services,
        approvals: Approvals,
        jobs: JobsFeature,
        prompt: PromptBuilder,
        use_model: Callable[[str], None],
    ) -> None:
        self._use_model = use_model
        self._services = services
        self._approvals = approvals
        self._jobs = jobs
        self._prompt = prompt

    def warn_of_waiting(self, definitions: Iterable[Definition]) -> None:
        waiting = (
            one for one in definitions if one.place.project and template.has_commands(one.body)
        )
        if (paths := [str(one.path) for one in waiting]) and not self._services.is_trusted:
            self._services.warn_once(
                f"not running the shell commands in {one_line(', '.join(paths), 500)}, because the "
                "folder is not trusted; `reprise trust add`, or /trust in the full screen, asks"
            )

    def fill(self, definition: Definition, words: str) -> template.Filled:
        services, fields = self._services, definition.fields
        variables = {
            "CLAUDE_SKILL_DIR": str(definition.path.parent),
            "CLAUDE_PROJECT_DIR": str(repository_root(services.folder)),
            "CLAUDE_SESSION_ID": services.top_session,
        }
        if ignored := ", ".join(filter(fields.get, _NOT_APPLIED)):
            services.warn_once(visible(f"{definition.path}: ignoring its front matter's {ignored}"))
        names = front_matter.items(fields.get("arguments", ""))
        body = definition.body
        if fields.get("context") == "fork" and "task" in self._prompt.tools_by_name:
            agent = one_line(fields.get("agent", "general-purpose"), 64)
            body = f"Use the task tool to give all of this to a subagent of type {agent}.\n\n{body}"
        may_run = definition.place.project is None or services.is_trusted
        return template.fill(body, words, definition.place.agent, names, variables, may_run=may_run)

    def expansion(self, definition: Definition, filled: template.Filled, text: str) -> Expansion:
        """For the user's own use of it. Its commands run in its turn, where a card can be shown."""
        model = one_line(definition.fields.get("model", ""), 200)
        names_model = model.lower() not in ("", "inherit")

        async def begin() -> None:
            if names_model:
                await self._choose_model(definition, model)
            if filled.commands:
                await self._remind(filled.commands)

        files, own_turn = self.files(definition, filled), names_model or bool(filled.commands)
        return Expansion(text, own_turn=own_turn, files=files, begin=begin if own_turn else None)

    async def _choose_model(self, definition: Definition, name: str) -> None:
        """It is sent the whole conversation, so it must be of the session's own server."""
        try:
            self._use_model(await on_own_server(self._services, name))
        except Refused as refusal:
            text = f"{definition.path} uses this session's model: {refusal.text}"
            self._services.warn_once(visible(text))

    def files(self, definition: Definition, filled: template.Filled) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._files(definition, filled.escaped)))[:_MAX_FILES]

    def _files(self, definition: Definition, text: str) -> Iterator[str]:
        services, root = self._services, repository_root(self._services.folder)
        project = Place(root, root, services.home.root)
        for name in (
            instructions.mentions(text) if "read_file" in self._prompt.tools_by_name else ()
        ):
            starts = (services.folder, root, definition.path.parent)
            spellings = (name, name.rstrip(instructions.CLOSING_MARKS))
            paths = (one / os.path.expanduser(it) for it in spellings for one in starts)
            if (path := next(filter(os.path.isfile, paths), None)) is None:
                continue
            real = Path(os.path.realpath(path))
            if real.is_relative_to(root):
                is_open = not project.may_hold_credentials(real)
            else:  # only if the user wrote it, and not the model in an argument
                is_own = definition.place.project is None and f"@{name}" in definition.body
                is_open = is_own and not is_credential(real) and real.suffix == ".md"
            action = Action(
                tool="read_file", kind="read", paths=(clean(str(path)), clean(str(real)))
            )
            if is_open and not any(one.refusal(action) for one in services.features):
                yield str(real)
            else:
                services.warn_once(
                    visible(f"{definition.path}: @{name} is private, so it is left out")
                )

    async def _remind(self, commands: Sequence[str]) -> None:
        text = enclosed(await self.outputs(commands))
        self._services.journal.append(Reminder(topic="command", text=text))

    async def outputs(self, commands: Sequence[str]) -> str:
        outputs = {command: await self._run(command) for command in dict.fromkeys(commands)}
        return "\n\n".join(f"The output of `{one}`:\n{text}" for one, text in outputs.items())

    async def _run(self, command: str) -> str:
        services = self._services
        if "execute" not in self._prompt.tools_by_name or "\0" in command:
            return "Not run: it cannot be run here."
        call = ToolCall(id=new_key(), name="execute", arguments={"command": command})
        action = Action(tool="execute", kind="run", command=command)
        for feature in services.features:
            if (blocked := await feature.before_tool(call, action)) is not None:
                return blocked
        decision = await self._approvals.authorize(action, CardOrigin())
        if decision.refusal is not None:
            return decision.refusal
        mask = await services.current_mask()
        services.publisher.update(progress=Progress(label=f"running {one_line(command, 70)}"))
        try:
            with services.side_effects():
                _, output = await self._jobs.run_check(call.id, command, decision=decision)
        except Refused as refusal:
            return f"Not run: {refusal.text}"
        finally:
            services.publisher.update(progress=None)
        return head_and_tail(mask.text(output), _MAX_OUTPUT_CHARS, "run it yourself to see them")
