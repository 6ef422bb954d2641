"""Tools that act on the conversation itself: the to-do list, and questions for the user."""

from typing import Any

from pydantic import Field

from reprise.actors.conversation.feature import Feature, simple_tool
from reprise.actors.conversation.prompt.history import current_todos
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol.actions import Question
from reprise.actors.protocol.entries import Todo, TodoList
from reprise.actors.tools.base import Arguments, CallContext, Tool, ToolOutput
from reprise.actors.tools.spellings import Given, Spelling

_TODOS = (
    "Replace your to-do list, which the user sees. Use it for work of three steps or more. Keep "
    "one item in_progress, and mark each completed as soon as it is."
)
_QUESTION = (
    "Ask the user up to four questions and wait for the answers. Give options where you can; "
    "they may always answer in their own words."
)


def _options(given: Given) -> None:
    if isinstance(given.get("options"), list):
        given["options"] = list(map(_option, given["options"]))


def _option(option: object) -> object:
    parts = ("label", "description", "preview")
    if isinstance(option, dict) and option.get("label") and option.keys() <= set(parts):
        return ": ".join(str(option[part]) for part in parts if option.get(part))
    return option


_TODO = Spelling({"content": ("description", "step")}, ("activeForm", "id", "priority"))
_ONE_QUESTION = Spelling(
    {"multiple": ("multiSelect", "multi_select")}, ("header", "id"), {"type": "choice"}, _options
)


class TodoArguments(Arguments):
    todos: tuple[Todo, ...] = Field(max_length=100, description="The whole list, in order")

    spelling = Spelling(
        {"todos": ("plan",)}, ("explanation",), {"merge": False}, lists={"todos": _TODO}
    )


class QuestionArguments(Arguments):
    questions: tuple[Question, ...] = Field(min_length=1, max_length=4)

    spelling = Spelling(lists={"questions": _ONE_QUESTION})


class DialogueFeature(Feature):
    def __init__(self, services: Services, approvals: Approvals) -> None:
        self._services = services
        self._approvals = approvals

    def tools(self) -> list[Tool[Any]]:
        return [
            simple_tool("write_todos", _TODOS, TodoArguments, self._write_todos),
            simple_tool("question", _QUESTION, QuestionArguments, self._question),
        ]

    def refresh(self) -> None:
        self._services.publisher.update(todos=current_todos(self._services.journal.entries))

    async def _write_todos(self, arguments: TodoArguments, _: CallContext) -> ToolOutput:
        self._services.journal.append(TodoList(todos=arguments.todos))
        self._services.publisher.update(todos=arguments.todos)
        done = sum(todo.status == "completed" for todo in arguments.todos)
        return ToolOutput(f"The list is saved: {done} of {len(arguments.todos)} completed.")

    async def _question(self, arguments: QuestionArguments, context: CallContext) -> ToolOutput:
        decision = await self._approvals.ask(arguments.questions, CardOrigin(call=context.call))
        if decision.refusal is not None:
            return ToolOutput(decision.refusal, failed=True)
        pairs = zip(arguments.questions, decision.answers, strict=True)
        return ToolOutput("\n".join(f"{one.question}\n→ {answer}" for one, answer in pairs))
