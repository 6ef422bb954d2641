"""A short real conversation that shows which features of a model and its server work."""

import io
import re
import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import trio

from reprise.actors.protocol.content import (
    AssistantMessage,
    Media,
    ModelMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
    blob_key,
    new_key,
    totals_of,
)
from reprise.actors.protocol.events import Retrying
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.probe import Check, ModelChecks, TryModel
from reprise.actors.protocol.sessions import Totals
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import ModelError, ModelRequest
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry, ThinkingLevel
from reprise.actors.text.safe_text import one_line

ANSWER_S = 180.0
ANSWER_TOKENS = 2048  # the least that leaves room for a thinking budget, and a bound on the cost
# A small model on a CPU can ramble for minutes. Past both of these, enough has been heard.
ENOUGH_S = 20.0
ENOUGH_CHARS = 400
_RETRY = Retry(attempts=2)
_SYSTEM = "You are helping to test a connection. Answer in a few words."
_TOOL = ToolSpec(
    name="read_locker",
    description="Gives the code of a locker.",
    parameters={
        "type": "object",
        "properties": {"locker": {"type": "string", "description": "The locker's name."}},
        "required": ["locker"],
    },
)
_PUZZLE = "Think it through: how many primes between 100 and 150 have digits with an even sum?"

Outcome = tuple[Literal["works", "lacking", "fails"], str]


async def try_model(request: TryModel) -> ModelChecks:
    return await _CheckConversation(request.endpoint, unpack_environment(request.environment)).run()


class _CheckConversation:
    """Runs the checks as the turns of one conversation, and listens to its own requests.

    Later requests therefore carry the earlier calls and thinking. A check that fails leaves the
    history as it was.
    """

    def __init__(self, endpoint: Endpoint, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._model = Model(endpoint, _RETRY, environment)
        self._base = ModelRequest(
            system=_SYSTEM,
            messages=(),
            tools=(_TOOL,),
            max_output_tokens=min(endpoint.max_output_tokens or ANSWER_TOKENS, ANSWER_TOKENS),
            cache_key=new_key(),
            is_step=True,
        )
        self._history: list[ModelMessage] = []
        self._code = str(1000 + secrets.randbelow(9000))  # which no model can guess
        self._warnings: list[str] = []
        self._spent = Totals()
        self._received = {"text": "", "thinking": ""}
        self._request_scope = trio.CancelScope()
        self._enough_at = 0.0

    async def run(self) -> ModelChecks:
        steps = {
            "call": self._call,
            "result": self._result,
            "thinking": self._thinking,
            "image": self._image,
            "resume": self._resume,
        }
        checks: list[Check] = []
        try:
            window = (await self._model.limits()).window
            for name, step in steps.items():
                try:
                    outcome, text = await step()
                except ModelError as error:
                    outcome, text = "fails", error.text
                checks.append(Check(name=name, outcome=outcome, text=text))
                if not self._history:  # nothing gets through, so the rest would fail alike
                    return ModelChecks(checks=tuple(checks), spent=self._spent)
        finally:
            await self._model.aclose()
        origin = self._model.origin
        size = f"a window of {window:,} tokens" if window else "no known window; set context_window"
        about = f"{origin.model} ({origin.api}), with {size}"
        model = Check(name="model", outcome="works" if window else "lacking", text=about)
        return ModelChecks(checks=(model, *checks), spent=self._spent)

    async def _call(self) -> Outcome:
        answer = await self._say("Use the tool to read the code of locker A, and tell me the code.")
        calls = [call for call in answer.calls if call.name == _TOOL.name and not call.problem]
        if calls and "locker" in calls[0].arguments:
            return "works", f"it called {_TOOL.name} with its argument"
        # So that the server's handling of calls and results can still be checked.
        made = ToolCall(name=_TOOL.name, arguments={"locker": "A"})
        self._history[-1] = AssistantMessage(blocks=(made,))
        if answer.calls:
            return "fails", "it tried to call the tool, but the call was malformed"
        return "fails", f"it called no tool, so it cannot do a coding task; {_quoted(answer)}"

    async def _result(self) -> Outcome:
        answer = await self._ask(self._results())
        if self._code in answer.text:
            return "works", "it read the tool's result"
        return "fails", f"the result was accepted, but not used; {_quoted(answer)}"

    async def _thinking(self) -> Outcome:
        answer = await self._say(_PUZZLE, thinking="medium")
        thoughts = [block for block in answer.blocks if isinstance(block, Thinking)]
        if any(thought.text.strip() for thought in thoughts):
            return "works", "it thought, and its thinking can be shown"
        if thoughts:
            return "works", "it thought, but the server does not show how"
        return "lacking", self._warnings[-1] if self._warnings else "it sent no thinking"

    async def _image(self) -> Outcome:
        from PIL import Image

        # Two colours that a model which sees nothing is unlikely to guess.
        png, picture = io.BytesIO(), Image.new("RGB", (64, 64), "purple")
        picture.paste("yellow", (32, 0, 64, 64))
        picture.save(png, "PNG")
        data = png.getvalue()
        image = Media(blob=blob_key(data), mime="image/png", name="square.png", size=len(data))
        self._base = replace(self._base, media={image.blob: data})
        answer = await self._say("Name this image's two colours, left first.", media=(image,))
        if self._warnings:  # the server refused it
            return "lacking", self._warnings[-1]
        if re.search(r"(purple|violet|magenta).{0,60}yellow", answer.text, re.I | re.S):
            return "works", "it named the image's colours"
        return "lacking", f"the image was accepted, but its colours not named; {_quoted(answer)}"

    async def _resume(self) -> Outcome:
        """Go on as a second process would: with a new connection, and the history reloaded."""
        await self._model.aclose()
        self._model = Model(self._model.endpoint, _RETRY, self._environment)
        self._history = [
            type(one).model_validate_json(one.model_dump_json()) for one in self._history
        ]
        answer = await self._say("Without the tool: what was the code of locker A?")
        if self._code in answer.text:
            return "works", "a new connection continued the conversation"
        return "fails", f"the history was accepted, but not recalled; {_quoted(answer)}"

    async def _say(
        self, text: str, media: tuple[Media, ...] = (), thinking: ThinkingLevel | None = None
    ) -> AssistantMessage:
        return await self._ask([*self._results(), UserMessage(text=text, media=media)], thinking)

    def _results(self) -> list[ModelMessage]:
        """For the calls of the last answer, if it has any."""
        last = self._history[-1] if self._history else None
        calls = last.calls if isinstance(last, AssistantMessage) else []
        text = f"The code is {self._code}."
        return [ToolResult(call=call.id, name=call.name, text=text) for call in calls]

    async def _ask(
        self, added: list[ModelMessage], thinking: ThinkingLevel | None = None
    ) -> AssistantMessage:
        self._warnings, self._received = [], {"text": "", "thinking": ""}
        self._enough_at = trio.current_time() + ENOUGH_S
        request = replace(self._base, messages=[*self._history, *added], thinking=thinking)
        with trio.move_on_after(ANSWER_S):
            with trio.CancelScope() as self._request_scope:
                answer = await self._model.complete(request, self)
            if self._request_scope.cancelled_caught:
                thought = self._received["thinking"]
                thoughts = [Thinking(text=thought)] if thought else []
                answer = AssistantMessage(blocks=(*thoughts, Text(text=self._received["text"])))
            self._spent += totals_of(answer.usage)
            self._history += [*added, answer]
            return answer
        raise ModelError("unavailable", f"no whole answer came in {ANSWER_S:g} s")

    def streamed(self, kind: Literal["text", "thinking"], text: str) -> None:
        self._received[kind] += text
        if len(self._received["text"]) > ENOUGH_CHARS and trio.current_time() >= self._enough_at:
            self._request_scope.cancel()

    def retrying(self, retry: Retrying) -> None:
        self._received = {"text": "", "thinking": ""}

    def warned(self, text: str) -> None:
        self._warnings.append(text)


def _quoted(answer: AssistantMessage) -> str:
    return f'it said "{one_line(answer.text, 80)}"' if answer.text.strip() else "it said nothing"
