"""The instructions that count only for some files: other folders', and rules that list paths."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt import instructions, reminders
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.prompt.documents import Place, enclosed
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.protocol.entries import Reminder
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import clean

TOPIC = "instructions "  # followed by the file's path

_MAX_COMMAND_WORDS = 100
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"`;&|<>()=]+)""")
# What installed packages say is not the project's word.
_FOREIGN = frozenset((".git", "node_modules", "site-packages", "vendor", "third_party"))
_AFTER_WRITING = (
    "\nYou have just changed files there without these instructions. Check your changes against "
    "them, and correct what does not follow them before you go on."
)


class NestedInstructions(Feature):
    """Tells the model a folder's instructions when a call or an attachment first touches it.

    The history is the only record of what was told. So a file is told once however many processes
    go on with the session, and again if it has changed or its reminder has left the history.
    `max_chars` returns how much text one step may add, and has no effects.
    """

    def __init__(
        self, services: Services, prompt_builder: PromptBuilder, max_chars: Callable[[], int]
    ) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._max_chars = max_chars
        self._touched: dict[str, None] = {}
        self._written: set[Path] = set()

    async def before_turn(self) -> None:
        if prompt := opening_prompt(self._services.journal.entries):
            names = [one.name for one in prompt.attachments] + [one.name for one in prompt.media]
            self._touched = dict.fromkeys(os.path.join(self._services.folder, one) for one in names)
            self.after_tools()

    async def after_tool(self, call: ToolCall, action: Action, result: ToolResult) -> None:
        """A command is taken to touch its folder and the paths that it names."""
        start = action.folder or str(self._services.folder)
        words = _WORD.findall(action.command or "")[:_MAX_COMMAND_WORDS]
        named = filter(os.path.exists, (os.path.join(start, "".join(word)) for word in words))
        self._touched |= dict.fromkeys((*action.paths, start, *named))
        if action.kind == "write":
            self._written.update(map(Path, action.paths))

    def after_tools(self) -> None:
        services, room = self._services, self._max_chars()
        known = [path for path, _ in self._prompt_builder.instructions.files]
        rules = list(self._prompt_builder.instructions.path_rules)
        touched = [os.path.realpath(one) for one in self._touched if "\0" not in one]
        self._touched = {}
        for place in self._places(touched):
            found = instructions.load_from(
                [place], services.settings.sandbox, services.unreadable().covering, known
            )
            for problem in found.problems:
                services.warn_once(problem)
            for path, text in found.files:
                room -= self._tell(place.folder, path, text, room)
                known.append(path)
            rules += found.path_rules
        for rule in rules:
            folder = rule.folder or repository_root(services.folder)
            names = [
                os.path.relpath(one, folder) for one in touched if one.startswith(f"{folder}/")
            ]
            if any(glob.matches(name) for glob in rule.globs for name in names):
                room -= self._tell(folder, rule.path, rule.text, room)
        self._written.clear()

    def _places(self, touched: list[str]) -> list[Place]:
        """Outer folders first, since the later file wins."""
        services = self._services
        workspace, folders = f"{services.folder}/", set[str]()
        for path in touched:
            while not workspace.startswith(f"{path}/"):
                folders.add(path)
                path = path.rpartition("/")[0]
        if not (found := sorted(map(Path, filter(instructions.files_in, folders)))):
            return []
        root, data = repository_root(services.folder), services.home.root
        places = (Place(folder, root, data) for folder in found if folder.is_relative_to(root))
        return [
            place
            for place in places
            if _FOREIGN.isdisjoint(place.folder.relative_to(root).parts)
            and not place.may_hold_credentials(place.folder)
        ]

    def _tell(self, folder: Path, path: str, text: str, room: int) -> int:
        """Returns how many characters it added."""
        services, topic = self._services, TOPIC + path
        intro = f"The project has instructions for the files under {clean(str(folder))}."
        whole = f'{intro} There they win over the earlier ones.\n<file name="{path}">\n'
        whole = enclosed(f"{whole}{text}\n</file>")
        pointer = enclosed(f"{intro} They are too long to give here: read {path}.")
        told = reminders.newest(services.journal.entries, lambda one: one == topic)
        if told is not None and told.text.removesuffix(_AFTER_WRITING) in (whole, pointer):
            return 0
        said = whole if len(whole) <= room else pointer
        changed = any(one.is_relative_to(folder) for one in self._written)
        if changed and Path(path) not in self._written:  # it knows what it wrote itself
            said += _AFTER_WRITING
        services.journal.append(Reminder(topic=topic, text=said))
        shown = services.publisher.state.instructions
        services.publisher.update(instructions=tuple(dict.fromkeys((*shown, path))))
        return len(said)
