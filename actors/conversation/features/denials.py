"""Holds a conversation's calls, and its subagents', to the deny rules."""

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import ToolCall


class DenyRules(Feature):
    def __init__(self, services: Services) -> None:
        self._services = services

    async def before_tool(self, call: ToolCall, action: Action) -> str | None:
        """A call that touches only the conversation is never approved, so it is judged here."""
        name = (
            call.arguments.get("name") or call.arguments.get("subagent_type") or "general-purpose"
        )
        return self.refusal(action, str(name)) if action.kind == "none" else None

    def refusal(self, action: Action, name: str = "") -> str | None:
        if not (rules := self._services.settings.deny):
            return None
        from reprise.actors.permissions import denials

        return denials.refusal(action, rules, self._services.folder, name)
