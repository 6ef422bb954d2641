"""The unchanging start of every request: the system prompt and the tools."""

from dataclasses import dataclass
from typing import Any

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt import instructions, tool_search
from reprise.actors.conversation.prompt.system_prompt import LEAN_BELOW_TOKENS, system_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import ToolSpec
from reprise.actors.settings.rules import is_named
from reprise.actors.tools.base import Tool
from reprise.actors.tools.catalog import WORKSPACE_TOOLS


@dataclass(frozen=True)
class Preamble:
    system: str
    tools: tuple[ToolSpec, ...]
    sections: tuple[str, ...] = ()  # those that are in `system`


@dataclass(frozen=True)
class PromptSection:
    """What a feature adds to the system prompt."""

    full: str = ""
    lean: str = ""  # in a small window


class PromptBuilder(Feature):
    """Builds the system prompt and the list of tools. Both stay the same from one request to the
    next unless a feature changes them, so that the server can cache them."""

    def __init__(self, services: Services) -> None:
        self.tools_by_name: dict[str, Tool[Any]] = {}
        self._deferred: dict[str, tool_search.PluginTool] = {}  # requests only name these
        self.instructions = instructions.Instructions((), ())
        self._services = services
        self._first_folder: str | None = None
        self._sections: dict[str, PromptSection] = {}
        self._preambles: dict[bool, Preamble] = {}

    def configure(self) -> None:
        self.reload()

    def set_section(self, topic: str, section: PromptSection) -> None:
        """Replaces the topic's earlier section, and keeps its position."""
        if self._sections.get(topic) != section:
            self._sections[topic] = section
            self._preambles.clear()

    def set_first_folder(self, folder: str) -> None:
        """The system prompt goes on naming this folder after a move, so that it stays cached."""
        if folder != self._first_folder:
            self._first_folder = folder
            self._preambles.clear()

    def reload_tools(self) -> None:
        services = self._services
        tools = [*WORKSPACE_TOOLS, *(tool for one in services.features for tool in one.tools())]
        self.tools_by_name = {tool.name: tool for tool in tools if self._may_have(tool)}
        offered = list(self.tools_by_name.values())
        self._deferred = tool_search.deferred(offered)
        if self._deferred:
            self.tools_by_name |= {one.name: one for one in tool_search.tools_for(self._deferred)}
        about = tool_search.names(self._deferred) if self._deferred else tool_search.advice(offered)
        self.set_section("plugins", PromptSection(about))
        self._preambles.clear()

    def _may_have(self, tool: Tool[Any]) -> bool:
        if (delegation := self._services.delegation) is None:
            return True
        is_granted = is_named(tool.name, delegation.tools)
        is_withheld = tool.writes and delegation.agent == "explore"
        return is_granted and not (is_withheld or is_named(tool.name, delegation.without))

    def read_instructions(self) -> instructions.Instructions:
        services = self._services
        where = (services.home.root, services.folder, services.settings.sandbox)
        return instructions.load(*where, services.environment, services.unreadable().covering)

    def reload(self) -> None:
        services, known = self._services, self.instructions.problems
        self.instructions = self.read_instructions()
        self._preambles.clear()
        loaded = tuple(path for path, _ in self.instructions.files)
        services.publisher.update(instructions=loaded)
        for problem in self.instructions.problems:
            if problem not in known:
                services.publisher.warn(problem)

    def preamble(self, window: int | None) -> Preamble:
        lean = window is not None and window < LEAN_BELOW_TOKENS
        if lean not in self._preambles:
            info = self._services.journal.info
            system = system_prompt(
                info,
                self._first_folder or info.folder,
                self.instructions,
                lean=lean,
                delegation=self._services.delegation,
            )
            texts = (one.lean if lean else one.full for one in self._sections.values())
            sections = tuple(filter(None, texts))
            tools = (tool for tool in self.tools_by_name.values() if tool.brief or not lean)
            specs = tuple(tool.spec(lean=lean) for tool in tools if tool.name not in self._deferred)
            self._preambles[lean] = Preamble("\n\n".join([system, *sections]), specs, sections)
        return self._preambles[lean]
