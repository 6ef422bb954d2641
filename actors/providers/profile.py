"""What is known of one model at one server: its name, its limits and how it thinks."""

import json
import time
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.protocol.content import blob_key
from reprise.actors.providers import catalog, choice, discovery, model_list, retries
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.keys import NoKey
from reprise.actors.providers.lenient_json import count_at
from reprise.actors.providers.request import Limits, ModelError
from reprise.actors.providers.thinking import Traits
from reprise.actors.providers.transport import Transport
from reprise.actors.runtime.files import atomic_file
from reprise.actors.settings.endpoint import Endpoint

# A server may be given a larger window without a word, and no error would ever say so. Forgetting
# costs one refused request.
KEPT_S = 24 * 3600
MAX_DISCOVERIES = 3
LEAST_WINDOW = 256  # a smaller number in an error is not a window
_UNKNOWN = Limits(None, None)


class LimitCache:
    """Limits that servers have named, saved in a folder. Trouble with that folder is never an
    error. `about` is whatever must be the same for a saved limit to apply."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def recall(self, about: str) -> Limits:
        path = self._path(about)
        with suppress(OSError, ValueError):
            if _is_fresh(path):
                kept = json.loads(path.read_bytes())
                return Limits(count_at(kept, "window"), count_at(kept, "max_output_tokens"))
        return Limits(None, None)

    def keep(self, about: str, limits: Limits) -> None:
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            with atomic_file(self._path(about)) as file:
                file.write(json.dumps(vars(limits)).encode())
            for other in self._folder.iterdir():
                if not _is_fresh(other):
                    other.unlink()

    def _path(self, about: str) -> Path:
        return self._folder / f"{blob_key(about.encode())[:16]}.json"


def _is_fresh(path: Path) -> bool:
    return abs(time.time() - path.stat().st_mtime) < KEPT_S


class Profile:
    """Facts about a model from the settings, the server's list, the price table and the server's
    errors. The server is asked only while it has something to tell, and by one task at a time."""

    def __init__(
        self, endpoint: Endpoint, transport: Transport, limit_cache: LimitCache | None
    ) -> None:
        self.name = endpoint.model  # if the settings name none, empty until one is chosen
        self.traits = Traits()
        self._endpoint = endpoint
        self._transport = transport
        self._address = transport.address
        self._listing: model_list.ModelList | None = None  # read for the choice, and used once more
        self._notices: list[str] = []
        self._found = _UNKNOWN
        self._learnt = _UNKNOWN
        self._limit_cache = limit_cache
        self._recalled = _UNKNOWN  # learnt by other conversations
        self._recalled_for: tuple[str, Limits] | None = None
        self._discoveries = 0
        self._discovery_due = endpoint.context_window is None or transport.dialect.needs_model_list
        self._provisional = False
        self._reloadable = False  # the server is the user's own, and has told its window
        self._asking = trio.Lock()

    @property
    def limits(self) -> Limits:
        return _tightest(self._stated, self._recalled, self._learnt)

    async def update(self) -> None:
        """Never fails: what the server does not tell quickly stays unknown."""
        async with self._asking:
            with suppress(AttemptError):
                if not self.name or self._discovery_due:
                    await self._transport.sign_in()
                with trio.move_on_after(discovery.ASK_S):
                    await self._choose()
                if self.name and self._discovery_due:
                    await self._discover()
        if self._limit_cache is not None and self._recalled_for != (self.name, self._found):
            self._recalled_for = (self.name, self._found)
            self._recalled = self._limit_cache.recall(self._subject)

    async def prepare(self) -> None:
        """Find out what a request cannot be written without. Raises `AttemptError`."""
        if not self.name:
            async with self._asking:
                await self._choose()
        if self._transport.dialect.needs_model_list and not self._discoveries:
            await self.update()

    def look_again(self) -> None:
        self._recalled_for = None
        self._discovery_due = self._discovery_due or self._reloadable

    def answered(self) -> None:
        """A server that loads its models on demand can now tell more."""
        self._discovery_due = self._discovery_due or self._provisional

    def learn(self, failure: AttemptError) -> None:
        window = failure.limit if (failure.limit or 0) >= LEAST_WINDOW else None
        cap = None if failure.cause == "quota" else failure.output_cap  # credit can be topped up
        before = self.limits
        self._learnt = _tightest(self._learnt, Limits(window, cap))
        if self._limit_cache is not None and self.limits != before:
            self._limit_cache.keep(self._subject, _tightest(self._recalled, self._learnt))

    def take_notices(self) -> list[str]:
        """What the user has not yet been told about the model."""
        notices, self._notices = self._notices, []
        return notices

    def reason(self, failure: AttemptError) -> str:
        return retries.reason(failure, self._transport.secrets)

    async def explain(self, failure: AttemptError, attempts: int) -> ModelError:
        """The error for the user, once there will be no further attempt."""
        said, server = self.reason(failure), self._address.plain
        if isinstance(failure, NoKey):
            return ModelError("auth", f"there is no key for {server}: {said}")
        if failure.cause == "model" and not self.name:
            return ModelError("model", f"cannot choose a model at {server}; {said}")
        if failure.cause == "model" and (advice := await self._advice()):
            return ModelError("model", f"{advice}. {server} said: {said}")
        keyed = bool(self._endpoint.secrets or self._endpoint.api_key_command)
        if failure.cause == "auth" and not keyed and (name := self._endpoint.key_variable):
            return ModelError("auth", f"there is no key for {server}, as {name} is not set: {said}")
        return retries.explain(failure, said, server, attempts=attempts, keyed=keyed)

    async def _advice(self) -> str:
        """What to use instead, once the server has refused the model. It may be empty."""
        if self._endpoint.azure:
            return "at Azure, the model is the name of one of your deployments"
        with suppress(AttemptError):
            models = (await model_list.find_listing(self._transport)).models
            return choice.advice(models, self.name, self._endpoint.api)
        return ""

    async def _choose(self) -> None:
        if self.name:
            return
        if self._endpoint.azure:  # its list holds what could be deployed, not what is
            raise AttemptError("model", "name your deployment with --model or REPRISE_MODEL")
        try:
            self._listing = await model_list.find_listing(self._transport)
        except AttemptError as failure:
            if failure.status != 403:  # a key may be allowed to use models, but not to list them
                raise
            why = f"its list was refused ({failure.message})"
            raise AttemptError(
                "model", f"name a model with --model or REPRISE_MODEL: {why}"
            ) from None
        models = self._listing.models
        self.name = choice.choose(models, self._endpoint.api)
        if len(models) > 1:
            self._notices.append(
                f"using {self.name}, from the list at {self._address.name}; "
                "--model or /model chooses another"
            )

    async def _discover(self) -> None:
        listed, self._listing = self._listing, None
        findings = await discovery.discover(self._transport, self.name, listed)
        self._discovery_due = False
        was_told = self._reloadable
        told = was_told or findings.limits.window is not None
        # One that keeps us waiting is not asked again, or it would hold up every prompt.
        self._reloadable = told and self._address.is_self_hosted and not findings.silent
        if was_told and findings.limits.window is None:
            return
        before = self._stated
        self._found = catalog.completed(findings.limits, self._address, self.name)
        self.traits = findings.traits
        if was_told and self._stated != before:
            self._learnt = _UNKNOWN
        entry = choice.find(findings.models, self.name)
        if entry is not None and entry.stage == "deprecated" and not self._discoveries:
            self._notices.append(choice.advice(findings.models, self.name, self._endpoint.api))
        self._discoveries += 1
        self._provisional = findings.provisional and self._discoveries < MAX_DISCOVERIES

    @property
    def _stated(self) -> Limits:
        endpoint, found = self._endpoint, self._found
        return Limits(
            endpoint.context_window or found.window,
            endpoint.max_output_tokens or found.max_output_tokens,
        )

    @property
    def _subject(self) -> str:
        """What a saved limit applies to. It corrects a stated limit, and is void once that
        changes."""
        return repr((self._address.plain, self.name, self._stated))


def _tightest(*limits: Limits) -> Limits:
    return Limits(
        least(*(one.window for one in limits)), least(*(one.max_output_tokens for one in limits))
    )


def least(*numbers: int | None) -> int | None:
    return min(filter(None, numbers), default=None)
