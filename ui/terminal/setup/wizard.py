"""The questions of the set-up. esc at any of them goes back."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from reprise.actors.protocol.probe import ServerModels
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Api
from reprise.actors.settings.vendors import VENDORS
from reprise.actors.text.figures import short_path
from reprise.ui.session.probe import probe
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup.choices import (
    LOCAL,
    Changes,
    ServerChoice,
    checked_address,
    checked_key,
    endpoint_at,
)
from reprise.ui.terminal.widgets.form import Form
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.search_list import ListItem

_WAYS = (
    ListItem("ANTHROPIC", "Anthropic", "with your API key"),
    ListItem("OPENAI", "OpenAI", "with your API key"),
    ListItem("server", "Your own server", "Ollama, llama.cpp, vLLM, LM Studio or a gateway"),
    ListItem("local", "The local model", "downloaded once and run on this machine; no key"),
)
_DIALECT_LABELS = {
    "chat": ("Chat completions", "nearly every server"),
    "responses": ("OpenAI Responses", ""),
    "anthropic": ("Anthropic Messages", ""),
}
_DIALECTS = [ListItem(api, *_DIALECT_LABELS.get(api, (api, ""))) for api in get_args(Api)]
_SERVER = "Your own server"


def _required(check: Callable[[str], str], what: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not (value := check(text)):
            raise Refused("usage", f"Give {what}, or press esc to go back.")
        return value

    return checked


class SetupWizard:
    """Asks how to connect, and returns the settings to save. It saves nothing itself."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._saved_in = f"It is saved in {short_path(str(screen.startup.home.config))}"
        self._saved_in += ", which only you can read."

    async def run(self) -> Changes | None:
        way: ListItem | None = None
        choose = self._screen.overlays.choose
        while way := await choose("Connect a model", _WAYS, selected=way and way.key):
            if way.key == "local":
                return LOCAL
            server = await (self._server() if way.key == "server" else self._vendor(way))
            if server is not None:
                return server.changes()
        return None

    async def _ask(
        self, title: str, about: str, line: LineEdit, check: Callable[[str], str], problem: str = ""
    ) -> str | None:
        form = Form(title, about, line, lambda text: finish(check(text)), problem)
        finish: Callable[[str], None]

        def build(done: Callable[[str | None], None]) -> Form:
            nonlocal finish
            finish = done
            return form

        return await self._screen.overlays.show(build, rows=form.natural_height)

    async def _vendor(self, way: ListItem) -> ServerChoice | None:
        secret = LineEdit("Key: ", masked=True)
        name = LineEdit("Model: ", placeholder="the current one")
        about = f"Paste your {way.label} API key. {self._saved_in}"
        while key := await self._ask(way.label, about, secret, _required(checked_key, "a key")):
            question = f"Leave it empty to follow {way.label}'s current coding model, or name one."
            if (model := await self._ask(way.label, question, name, str.strip)) is not None:
                return ServerChoice(VENDORS[way.key].url, api_key=key, model=model)
        return None

    async def _server(self) -> ServerChoice | None:
        line, problem = LineEdit("Address: ", placeholder="http://localhost:8080/v1"), ""
        about = "Where does it listen? Ollama is usually at localhost:11434."
        while address := await self._ask(_SERVER, about, line, checked_address, problem):
            try:
                if server := await self._server_at(address):
                    return server
                problem = ""
            except Refused as refusal:
                problem = refusal.text
        return None

    async def _server_at(self, address: str) -> ServerChoice | None:
        key = ""
        while (found := await self._probe(address, key)) and found.wants_key:
            problem = "The server refused that key." if key else ""
            about, line = f"It asks for a key. {self._saved_in}", LineEdit("Key: ", masked=True)
            check = _required(checked_key, "a key")
            if not (key := await self._ask(_SERVER, about, line, check, problem) or ""):
                return None
        if found is None:
            return None
        server = ServerChoice(found.base_url, api_key=key)
        if not found.models:
            return await self._by_hand(server)
        model: str | None = found.models[0]
        if len(found.models) > 1:
            items = [ListItem(name, name) for name in found.models]
            usual = found.preferred or None
            chosen = await self._screen.overlays.choose("Which model?", items, selected=usual)
            model = chosen.key if chosen else None
        # Some gateways show their list to anyone, and want a key only for answers.
        if model and not key and found.base_url.startswith("https:"):
            return await self._with_optional_key(replace(server, model=model))
        return replace(server, model=model) if model else None

    async def _with_optional_key(self, server: ServerChoice) -> ServerChoice | None:
        about = f"Its key, or nothing if it needs none. {self._saved_in}"
        key = await self._ask(_SERVER, about, LineEdit("Key: ", masked=True), checked_key)
        return None if key is None else replace(server, api_key=key)

    async def _by_hand(self, server: ServerChoice) -> ServerChoice | None:
        about = f"{server.base_url} answers, but lists no models. Which should it use?"
        model = await self._ask(_SERVER, about, LineEdit("Model: "), _required(str, "its name"))
        if not model:
            return None
        if not (dialect := await self._screen.overlays.choose("Which API has it?", _DIALECTS)):
            return None
        api: Api = dialect.key
        server = replace(server, model=model, api=api)
        return server if server.api_key else await self._with_optional_key(server)

    async def _probe(self, address: str, key: str) -> ServerModels | None:
        """Ask the server for its models. Returns None if the user pressed esc meanwhile."""
        endpoint = endpoint_at(address, key, self._screen.startup.settings)
        finish: Callable[[ServerModels | Refused], None]

        def build(done: Callable[[ServerModels | Refused | None], None]) -> Form:
            nonlocal finish
            finish = done
            return Form(_SERVER, f"Asking {address} for its models…", None, lambda _: None)

        async def ask(_: Form) -> None:
            try:
                finish(await probe(self._screen, endpoint))
            except Refused as refusal:
                finish(refusal)

        outcome = await self._screen.overlays.show(build, 7, ask)
        if isinstance(outcome, Refused):
            raise outcome
        return outcome
