# ruff: noqa: E501  (one case to a line)
import base64
import json
import os
import time
from contextlib import closing

import pytest
import trio

from reprise.actors.providers import keys
from reprise.actors.providers.request import ModelError
from reprise.actors.providers.transport import Transport
from reprise.actors.recall.embedders import RemoteEmbedder
from reprise.actors.settings.endpoint import resolve
from reprise.actors.settings.schema import SessionRecall, Settings
from tests.support.model_client import APIS, Chat, complaint
from tests.support.product import is_running, wait_for
from tests.support.script import Raw, call
from tests.support.vendors import Gateway

NEEDS_RESPONSES = complaint("Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.", param="reasoning_effort")  # fmt: skip
COUNTING = 'echo run >> runs; echo "issued-key-$(wc -l < runs | tr -d " ")"'


@pytest.fixture
def gateway():
    with closing(Gateway()) as server:
        yield server


@pytest.fixture
def connect(tmp_path):
    def connect(url, environment=(), **settings):
        environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], **dict(environment)}
        fields = resolve(Settings(base_url=url, **settings), environment).model_dump()
        return Chat(fields.pop("base_url"), fields.pop("api"), environment=environment, **fields)

    return connect


def jwt(**claims):
    return f"eyJh.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def credentials(arrival):
    names = ("authorization", "x-api-key", "api-key")
    return {name: arrival.headers[name] for name in names if name in arrival.headers}


@pytest.mark.parametrize("api", APIS)
async def test_headers_go_with_every_request_and_are_blanked_from_errors(gateway, connect, api):
    headers = {"X-Team": "search", "Authorization": "Custom ${PASS}"}
    chat = connect(gateway.url, {"PASS": "open-sesame"}, api=api, model="m", headers=headers)
    await chat.model.limits()
    await chat.ask()
    sent = {(one.headers["x-team"], one.headers["authorization"]) for one in gateway.arrivals}
    assert sent == {("search", "Custom open-sesame")}
    assert {one.method for one in gateway.arrivals} == {"GET", "POST"}
    gateway.door = lambda _: complaint("open-sesame is not for search", 401)
    with pytest.raises(ModelError, match=r"refused the API key: \[key\] is not for search"):
        await chat.ask()


async def test_embeddings_sign_in_the_same_way(gateway, tmp_path):
    gateway.door = lambda _: Raw(200, {"data": [{"embedding": [3, 4]}]})
    settings = SessionRecall(
        base_url=gateway.url,
        model="m",
        api_key_command="echo key-for-vectors",
        headers={"X-Team": "a"},
    )
    assert await RemoteEmbedder(settings, {"HOME": str(tmp_path)}).embed(["text"]) == [[0.6, 0.8]]
    (sent,) = gateway.arrivals
    assert (sent.headers["authorization"], sent.headers["x-team"]) == (
        "Bearer key-for-vectors",
        "a",
    )


async def test_a_users_betas_are_joined_with_a_requests_own(gateway):
    endpoint = resolve(Settings(base_url=gateway.url, headers={"Anthropic-Beta": "theirs"}), {})
    async with Transport(endpoint, {}).open(f"{gateway.url}/models", None, {"anthropic-beta": "ours"}):  # fmt: skip
        assert gateway.arrivals[0].headers["anthropic-beta"] == "theirs,ours"


async def test_a_key_command_runs_once_and_again_when_its_key_is_refused(
    gateway, connect, tmp_path
):
    def runs():
        return len((tmp_path / "runs").read_text().split())

    gateway.key = "issued-key-1"
    chats = [connect(gateway.url, model="m", api_key_command=COUNTING) for _ in range(3)]
    for wanted in (1, 2):
        gateway.key = f"issued-key-{wanted}"
        async with trio.open_nursery() as nursery:
            for chat in chats:
                nursery.start_soon(chat.ask)
        assert runs() == wanted
    gateway.key = "never"
    with pytest.raises(ModelError, match=r"refused the API key: .*provided: \[key\]"):
        await chats[0].ask()
    assert runs() == 3


async def test_a_token_is_renewed_before_it_expires(gateway, connect, tmp_path):
    chat = connect(gateway.url, model="m", api_key_command="cat token")
    tokens = [jwt(exp=time.time() + lasts_s) for lasts_s in (30, 3600, 7200)]
    for token in tokens:
        (tmp_path / "token").write_text(f"{token}\n")
        await chat.ask()
    sent = [one.headers["authorization"].removeprefix("Bearer ") for one in gateway.arrivals]
    assert sent == [tokens[0], tokens[1], tokens[1]]


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("echo half-a-key; echo half-a-key: please sign in >&2; exit 3", r"failed with status 3: \[key\]: please sign in"),
        ("no-such-program", "failed with status 127: .*no-such-program"),
        ("read answer; true", "printed nothing"),
        ("echo one; echo two", "must print the key alone"),
        ("""echo '{"token":"abc"}'""", "must print the key alone"),
        ("yes", "printed more than 64 kB"),
    ],
)  # fmt: skip
async def test_a_key_command_that_fails_is_explained(gateway, connect, tmp_path, command, why):
    chat = connect(gateway.url, model="m", api_key_command=f"echo run >> runs; {command}")
    await chat.model.limits()
    with pytest.raises(ModelError, match=f"there is no key for {gateway.url}: api_key_command {why}"):  # fmt: skip
        await chat.ask()
    assert (gateway.arrivals, (tmp_path / "runs").read_text()) == ([], "run\n")


async def test_a_key_command_that_hangs_is_ended_whole(gateway, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "RUN_S", 1.5)
    chat = connect(gateway.url, model="m", api_key_command="sleep 60 & echo $! > pid; wait")
    with pytest.raises(ModelError, match=r"did not finish in 1\.5 s"):
        await chat.ask()
    wait_for(lambda: not is_running(int((tmp_path / "pid").read_text())), patience_s=10)


@pytest.mark.parametrize(
    ("path", "model", "target"),
    [
        ("", "mine", "/openai/v1/responses"),
        ("/openai/v1/", "mine", "/openai/v1/responses"),
        ("/openai?api-version=2024-10-21", "mine", "/openai/v1/responses"),
        ("/openai/responses?api-version=2025-04-01-preview", "mine", "/openai/responses?api-version=2025-04-01-preview"),
        ("/openai/deployments/mine?api-version=2024-10-21", None, "/openai/deployments/mine/chat/completions?api-version=2024-10-21"),
        ("/openai/deployments/mine/chat/completions?api-version=1", None, "/openai/deployments/mine/chat/completions?api-version=1"),
    ],
)  # fmt: skip
async def test_azure_in_each_form_of_its_address(gateway, connect, path, model, target):
    site = "http://acme.openai.azure.com"
    proxy = {"http_proxy": gateway.url.removesuffix("/v1")}  # so nothing leaves this machine
    answer = await connect(site + path, proxy, model=model, api_key="a-key").ask()
    assert (answer.origin.model, gateway.posted) == ("mine", [site + target])
    assert credentials(gateway.arrivals[0]) == {"api-key": "a-key"}


async def test_azure_takes_a_sign_in_token_and_needs_a_deployment(gateway, connect):
    site, token = gateway.url.removesuffix("/v1"), jwt(aud="azure")
    variables = {"AZURE_OPENAI_ENDPOINT": site}
    await connect(site, variables, model="mine", api_key_command=f"echo {token}").ask()
    assert credentials(gateway.arrivals[0]) == {"authorization": f"Bearer {token}"}
    gateway.listed = [{"id": "gpt-6.2-sol"}]
    with pytest.raises(ModelError, match="name your deployment"):
        await connect(site, variables).ask()
    gateway.door = lambda _: complaint("The API deployment for this resource does not exist.", 404, code="DeploymentNotFound")  # fmt: skip
    with pytest.raises(ModelError, match="the name of one of your deployments"):
        await connect(site, variables, model="gpt-6.2-sol").ask()


@pytest.mark.parametrize(
    "refusal",
    [
        NEEDS_RESPONSES,
        complaint("This model is only supported in v1/responses and not in v1/chat/completions.", 404),
        complaint("The chatCompletion operation does not work with the specified model, m.", code="OperationNotSupported"),
    ],
)  # fmt: skip
async def test_a_model_that_needs_responses_is_moved_with_its_thinking(gateway, connect, refusal):
    gateway.door = lambda arrival: refusal if "/chat/" in arrival.target else None
    old = "/openai/deployments/m/chat/completions?api-version=1"
    chat = connect(gateway.url.removesuffix("/v1") + old)
    answers = [await chat.ask(thinking="high") for _ in range(2)]
    assert gateway.posted == [old, "/openai/v1/responses", "/openai/v1/responses"]
    assert {answer.origin.api for answer in answers} == {chat.model.endpoint.api} == {"responses"}
    assert gateway.requests[-1].body["reasoning"]["effort"] == "high"


async def test_a_gateway_without_responses_is_tried_there_only_once(gateway, connect):
    gateway.door = lambda arrival: Raw(404, "no route") if "responses" in arrival.target else None
    gateway.otherwise = lambda seen: NEEDS_RESPONSES if seen.body.get("reasoning_effort") == "high" else "ok"  # fmt: skip
    chat = connect(gateway.url, model="m")
    for _ in range(2):
        assert (await chat.ask(thinking="high")).origin.api == "chat"
    assert gateway.posted.count("/v1/responses") == 1


@pytest.mark.thorough
def test_every_route_signs_in_and_nothing_keeps_a_secret(reprise, gateway):
    (reprise.root / "token").write_text("printed-secret-1234")
    (reprise.root / "pass").write_text("header-secret-5678")
    reprise.configure(
        f'base_url = "{gateway.url}"\napi_key_command = "cat token"\n'
        '[headers]\nX-Gateway-Key = "${GATEWAY_PASS}"\n'
    )
    (reprise.folder / ".reprise").mkdir()
    (reprise.folder / ".reprise/config.toml").write_text('api_key_command = "touch ran; echo x"')
    env = {"REPRISE_BASE_URL": None, "GATEWAY_PASS": "header-secret-5678"}
    gateway.listed = [{"id": "scripted"}]
    gateway.aside = "A summary"
    gateway.say(call("execute", command="env; cat ~/token ~/pass"), "word " * 3000)
    reprise.run("-p", "--yolo", "show the environment", env=env)
    assert "REPRISE_HOME" in gateway.requests[1].last
    assert "GATEWAY_PASS=" not in gateway.requests[1].last
    assert gateway.requests[1].last.count("[redacted secret") >= 2
    reprise.run("-p", "-c", "more " * 3000, env=env)
    asides = len(gateway.asides)
    reprise.run("sessions", "compact", reprise.sessions()[0]["id"], env=env)
    assert len(gateway.asides) > asides
    shown = reprise.finish(reprise.start("doctor", "--live", env=env)).stdout

    sent = {
        (one.headers["authorization"], one.headers["x-gateway-key"]) for one in gateway.arrivals
    }
    assert sent == {("Bearer printed-secret-1234", "header-secret-5678")}
    kept = b"".join(path.read_bytes() for path in reprise.home.rglob("*") if path.is_file())
    assert b"-secret-" not in kept + shown.encode()
    assert not list(reprise.root.rglob("ran"))
