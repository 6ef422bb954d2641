# ruff: noqa: E501  (one case to a line)
import pytest

from reprise.actors.providers.transport import dialect_headers
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint, loader
from reprise.actors.settings.paths import Home

GATEWAY = "https://gateway.example.test/claude"
AT_GATEWAY = {
    "ANTHROPIC_BASE_URL": GATEWAY,
    "ANTHROPIC_AUTH_TOKEN": "token",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a:b\r\n\nX-Key:  secret ",
}
AT_AZURE = {
    "AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com/",
    "AZURE_OPENAI_API_KEY": "key",
}
OWN = 'base_url = "https://own.example.test"\n'
CREDENTIALS = 'api_key_command = "pass show"\n[headers]\nX-Key = "secret"\n'


@pytest.fixture
def load(tmp_path):
    def load(user, environment):
        (tmp_path / "config.toml").write_text(user)
        return loader.load(Home(tmp_path), tmp_path, environment, {}).settings

    return load


@pytest.mark.parametrize(
    ("user", "environment", "url", "api", "sent"),
    [
        ("", {"ANTHROPIC_API_KEY": "key"}, "https://api.anthropic.com", "anthropic", {"x-api-key": "key"}),
        ("", {"ANTHROPIC_AUTH_TOKEN": "token"}, "https://api.anthropic.com", "anthropic", {"authorization": "Bearer token"}),
        ("", {"ANTHROPIC_AUTH_TOKEN": "token", "ANTHROPIC_API_KEY": "key"}, "https://api.anthropic.com", "anthropic", {"x-api-key": "key"}),
        ("", AT_GATEWAY, GATEWAY, "anthropic", {"authorization": "Bearer token", "x-team": "a:b", "x-key": "secret"}),
        ("", {"OPENAI_API_KEY": "key", "OPENAI_BASE_URL": "https://eu.api.openai.com/v1", "OPENAI_CUSTOM_HEADERS": "A: b"}, "https://eu.api.openai.com/v1", "responses", {"authorization": "Bearer key", "a": "b"}),
        ("", AT_AZURE, "https://acme.openai.azure.com/openai/v1", "responses", {"api-key": "key"}),
        ("", AT_AZURE | {"AZURE_OPENAI_AD_TOKEN": "token"}, "https://acme.openai.azure.com/openai/v1", "responses", {"authorization": "Bearer token"}),
        ('base_url = "https://acme.services.ai.azure.com/anthropic"\napi_key = "key"', {}, "https://acme.services.ai.azure.com/anthropic", "anthropic", {"x-api-key": "key"}),
        # What was given for one server never reaches another.
        ('model = "c"\n[providers.c]\nbase_url = "https://api.anthropic.com"', AT_GATEWAY, "https://api.anthropic.com", "anthropic", {}),
        ("", AT_GATEWAY | {"REPRISE_BASE_URL": "https://gateway.example.test/other"}, "https://gateway.example.test/other", "chat", {}),
        (OWN, AT_AZURE | {"ANTHROPIC_AUTH_TOKEN": "token", "ANTHROPIC_CUSTOM_HEADERS": "A: b"}, "https://own.example.test", "chat", {}),
        ('base_url = "https://other.openai.azure.com"', AT_AZURE, "https://other.openai.azure.com/openai/v1", "responses", {}),
        ('base_url = "https://notapi.openai.com"', {"OPENAI_API_KEY": "key"}, "https://notapi.openai.com", "chat", {}),
        (OWN + CREDENTIALS, {"REPRISE_BASE_URL": GATEWAY}, GATEWAY, "chat", {}),
        ('model = "c"\n' + OWN + CREDENTIALS + f'[providers.c]\nbase_url = "{GATEWAY}"', {}, GATEWAY, "chat", {}),
        (CREDENTIALS, {"OPENAI_API_KEY": "key"}, "https://api.openai.com/v1", "responses", {"authorization": "Bearer key"}),
        ('api_key = "own"\n' + CREDENTIALS, AT_AZURE, "https://acme.openai.azure.com/openai/v1", "responses", {"api-key": "key"}),
    ],
)  # fmt: skip
def test_where_requests_go_and_with_what(load, user, environment, url, api, sent):
    found = endpoint.resolve(load(user, environment), environment)
    headers = dialect_headers(found, found.api_key) | found.headers
    headers.pop("anthropic-version", None)
    assert (found.base_url, found.api, headers) == (url, api, sent)
    assert (found.model, found.api_key_command) == ("", None)


@pytest.mark.parametrize(
    ("user", "environment", "problem"),
    [
        (OWN + '[headers]\n"a b" = "secret"', {}, r"config\.toml:2: headers: a header's name"),
        (OWN + '[headers]\nContent-Length = "1"', {}, "is set by Reprise"),
        (OWN + '[headers]\nA = "secret\\r\\nB: c"', {}, "the header a may hold only printable"),
        (OWN + '[headers]\nA = "${UNSET}"', {}, "needs UNSET, which is not set"),
        ("", AT_GATEWAY | {"ANTHROPIC_CUSTOM_HEADERS": "secret"}, "ANTHROPIC_CUSTOM_HEADERS: each line"),
        ("", {"AZURE_OPENAI_ENDPOINT": "acme"}, "is not an http"),
    ],
)  # fmt: skip
def test_a_wrong_header_is_named_without_its_value(load, user, environment, problem):
    with pytest.raises(Refused, match=problem) as raised:
        endpoint.resolve(load(user, environment), environment)
    assert "secret" not in raised.value.text


def test_secrets_are_known_and_kept_from_commands(load):
    environment = AT_GATEWAY | AT_AZURE | {"PASS": "pass", "USER": "me"}
    table = '[providers.a]\nheaders = {Authorization = "Bearer ${PASS}", X-User = "${USER}"}'
    settings = load(table, environment)
    kept = endpoint.without_keys(environment, settings)
    assert set(kept) == {"ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT", "USER"}
    assert endpoint.header_secrets(settings, environment) == {"secret", "pass", "Bearer pass"}


def test_embeddings_share_the_credentials_of_the_same_server_only(load):
    def recall(url):
        user = f'{OWN}{CREDENTIALS}[retrieval.session_recall]\nbase_url = "{url}"'
        found = load(user, {}).retrieval.session_recall
        return found.api_key_command, found.headers

    assert recall("https://own.example.test:443/v1/") == ("pass show", {"x-key": "secret"})
    assert recall("http://own.example.test") == (None, None)
