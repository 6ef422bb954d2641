"""Which server a conversation talks to, and how it signs in there.

A key, a token or a header goes only to the server that it was given for.
"""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import Field

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings import azure, headers
from reprise.actors.settings.schema import Api, ConnectionSettings, SessionRecall, Settings
from reprise.actors.settings.vendors import AZURE, VENDORS, Vendor, value_of

_ALL_VENDORS = (*VENDORS.values(), AZURE)
# A header may name one of these as a label, and commands cannot do without them.
_PUBLIC_VARIABLES = {"USER", "LOGNAME", "HOME", "HOSTNAME", "PWD", "PATH", "LANG", "CI"}


class Endpoint(Value):
    """A server, a model there, and all that a request needs to be let in. It is never saved."""

    base_url: str
    api: Api = "chat"
    api_key: str | None = Field(default=None, repr=False)
    api_key_command: str | None = Field(default=None, repr=False)
    key_variable: str | None = None  # where the settings say that the key is
    bearer_token: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)  # names in lower case
    azure: bool = False  # its key has a header of its own, and its models are deployments
    model: str = ""  # empty: chosen from the server's list
    context_window: int | None = None
    max_output_tokens: int | None = None

    @property
    def secrets(self) -> set[str]:
        return {*filter(None, (self.api_key, self.bearer_token)), *headers.secrets_in(self.headers)}


def provider_prefix(settings: Settings) -> str:
    """What keeps a bare model name under the provider's table that is in use, if one is. Without
    it, the name would go to the top-level server."""
    table = (settings.model or "").partition("/")[0]
    return f"{table}/" if table in settings.providers else ""


def resolve(settings: Settings, environment: Mapping[str, str]) -> Endpoint | None:
    """The endpoint that the settings name, or None if they name none. A model written `NAME` or
    `NAME/model` picks the table `[providers.NAME]`."""
    connection: ConnectionSettings = settings
    model = settings.model
    name, _, rest = (model or "").partition("/")
    if name in settings.providers:
        connection = settings.providers[name]
        model = rest or connection.model
        if not connection.base_url:
            raise Refused("usage", f"providers.{name} has no base_url")
    if not connection.base_url:
        return None
    url = _checked_url(connection.base_url)
    api: Api = next((vendor.api for vendor in VENDORS.values() if vendor.owns(url)), "chat")
    is_azure = azure.is_azure(url) or AZURE.is_meant(url, environment)
    if is_azure:
        url = azure.api_address(url)
        api, model = azure.dialect(url), model or azure.deployment(url)
    meant = [vendor for vendor in _ALL_VENDORS if vendor.is_meant(url, environment)]
    key, token = _credentials(connection, url, meant, environment)
    added: dict[str, str] = {}
    for vendor in meant:
        added |= headers.from_variable(vendor.headers_variable, environment)
    return Endpoint(
        base_url=url,
        api=connection.api or api,
        api_key=_checked_key(key),
        api_key_command=None if key else connection.api_key_command,
        key_variable=connection.api_key_env,
        bearer_token=_checked_key(token),
        headers=added | headers.from_settings(connection.headers or {}, environment),
        azure=is_azure,
        model=model or "",
        context_window=connection.context_window,
        max_output_tokens=connection.max_output_tokens,
    )


def _credentials(
    connection: ConnectionSettings, url: str, meant: list[Vendor], environment: Mapping[str, str]
) -> tuple[str, str]:
    """The key and the bearer token. Either may be empty."""
    key = (connection.api_key or environment.get(connection.api_key_env or "", "")).strip()
    if not key and connection.api_key_command:
        return "", ""
    tokens = (value_of(vendor.token_variable, environment) for vendor in meant)
    token = next(filter(None, tokens), "").removeprefix("Bearer ")
    if AZURE in meant:  # here a token outranks the variable's key, as in Azure's own client
        if not (key or token):
            key = value_of(AZURE.key_variable, environment)
        return key, "" if key else token
    for vendor in VENDORS.values():
        if vendor.owns(url):  # a vendor takes one credential, where a gateway may want both
            key = key or value_of(vendor.key_variable, environment)
            return key, "" if key else token
    return key, token


def without_keys(environment: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """The environment for commands: they inherit no key, token or header of a model's server."""
    hidden = key_variables(settings) | {vendor.headers_variable for vendor in _ALL_VENDORS}
    return {name: value for name, value in environment.items() if name not in hidden}


def header_secrets(settings: Settings, environment: Mapping[str, str]) -> set[str]:
    """The secret values of every server's headers as they are sent, whether or not it is in use."""
    found: set[str] = set()
    for server in _servers(settings):
        with suppress(Refused):
            found |= headers.secrets_in(headers.from_settings(server.headers or {}, environment))
    for vendor in _ALL_VENDORS:
        with suppress(Refused):
            found |= headers.secrets_in(headers.from_variable(vendor.headers_variable, environment))
    return found


def _servers(settings: Settings) -> list[ConnectionSettings | SessionRecall]:
    return [settings, *settings.providers.values(), settings.retrieval.session_recall]


def key_variables(settings: Settings) -> set[str]:
    """The variables that hold the key, token or header of any model's server."""
    names = {"REPRISE_API_KEY"}
    for vendor in _ALL_VENDORS:
        names |= {vendor.key_variable, vendor.token_variable}
    for server in _servers(settings):
        names.add(server.api_key_env or "")
        names |= headers.variables_in(server.headers or {}) - _PUBLIC_VARIABLES
    return names - {""}


def _checked_key(key: str) -> str | None:
    if not (key.isascii() and key.isprintable()):
        raise Refused("usage", "the API key holds characters that no key has; paste it again")
    return key or None


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not parts.hostname or len(url.split()) != 1:
        raise Refused("usage", f"base_url {url!r} is not an http:// or https:// address")
    return url.strip().rstrip("/")
