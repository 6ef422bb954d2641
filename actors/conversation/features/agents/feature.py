"""The types of subagent in a conversation: those from files, and /agents."""

from collections.abc import Sequence

from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.features.agents import files
from reprise.actors.conversation.prompt.documents import literal, places_of
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.plugins import AgentType
from reprise.actors.text.safe_text import one_line

_BUILT_IN = (
    AgentType(name="general-purpose", description="Does any task"),
    AgentType(name="explore", description="Answers a question", read_only=True),
)


class AgentFiles(Feature):
    """Offers the types whose files exist when the settings are read."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._files: dict[str, files.AgentFile] = {}
        self._problems: list[str] = []

    def configure(self) -> None:
        services = self._services
        if services.delegation is not None:
            return
        where = places_of("agents", services.home.root, services.folder, services.environment)
        self._files, self._problems = files.find(where, services.is_trusted)
        for problem in self._problems:
            services.warn_once(problem)
        if names := [name for name, one in self._files.items() if one.left_out]:
            services.warn_once(
                f"some tools or fields of these subagents have no equivalent, and /agents names "
                f"them: {one_line(', '.join(names), 200)}"
            )

    def agents(self) -> Sequence[AgentType]:
        return [one.agent for one in self._files.values()]

    async def commands(self) -> Sequence[Slash]:
        return [built_in("agents", self._list)]

    async def _list(self, _: str) -> str:
        for feature in self._services.features:
            await feature.commands()  # which waits for the extensions that are still loading
        added = [agent for one in self._services.features for agent in one.agents()]
        agents = {agent.name: agent for agent in (*_BUILT_IN, *reversed(added))}
        rows = (self._row(agents[name]) for name in sorted(agents))
        return "\n\n".join(["\n".join(rows), *map(literal, self._problems)])

    def _row(self, agent: AgentType) -> str:
        file = self._files.get(agent.name)
        facts = {
            "only reads": agent.read_only,
            f"tools: {', '.join(agent.tools) or 'none'}": "*" not in agent.tools,
            f"without: {', '.join(agent.without)}": agent.without,
            f"model: {agent.model}": agent.model,
            f"no equivalent: {', '.join(file.left_out if file else ())}": file and file.left_out,
            str(file.path)
            if file
            else "built in"
            if agent in _BUILT_IN
            else "an extension's": True,
        }
        about = f"{one_line(agent.description, 200)} ({'; '.join(filter(facts.get, facts))})"
        return f"- **{literal(agent.name)}**: {literal(about)}"
