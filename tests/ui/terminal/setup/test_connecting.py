import threading
import tomllib

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.setup import choices
from tests.support.model_server import ModelServer
from tests.support.screen import Screen
from tests.support.script import Raw, Reply

UNSET = {"REPRISE_BASE_URL": None, "REPRISE_MODEL": None}


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("localhost:11434", "http://localhost:11434"),
        ("192.168.1.9:8080/v1/", "http://192.168.1.9:8080/v1"),
        ("gateway.example.test/v1/chat/completions", "https://gateway.example.test/v1"),
    ],
)
def test_addresses_as_people_copy_them(typed, address):
    assert choices.checked_address(typed) == address


@pytest.mark.parametrize("typed", ["", "ftp://a", "a b", "[::1", "localhost:port"])
def test_what_is_no_address(typed):
    with pytest.raises(Refused, match="Give an address"):
        choices.checked_address(typed)


def test_nothing_of_one_connection_is_left_for_the_next(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('theme = "dark"\nbase_url = "http://a"\nmodel = "m"\ncontext_window = 4096\n')
    choices.save(config, choices.ServerChoice("http://a", api_key="new", model="m").changes())
    assert tomllib.loads(config.read_text())["context_window"] == 4096
    config.write_text(config.read_text() + '[headers]\nx-team = "a"\n')
    choices.save(config, choices.ServerChoice("http://a/v1", api_key="newer", model="n").changes())
    assert tomllib.loads(config.read_text())["headers"] == {"x-team": "a"}
    choices.save(config, choices.LOCAL)
    assert tomllib.loads(config.read_text()) == {"theme": "dark", "local": True}


def config_of(reprise):
    return tomllib.loads((reprise.home / "config.toml").read_text())


def test_the_first_run_and_signing_out(reprise, model):
    model.key = "sk-very-secret"
    pages = [Raw(401, "who?"), Raw(401, "no"), {"data": [{"id": "big"}, {"id": "small"}]}]
    model.pages["/v1/models"] = lambda: pages.pop(0) if len(pages) > 1 else pages[0]
    with Screen(reprise, "say hello", env=UNSET, ready=False) as screen:
        screen.wait("Connect a model")
        screen.submit("own")
        screen.wait("Address:")
        screen.submit(model.url.removeprefix("http://").removesuffix("/v1"))
        screen.wait("It asks for a key")
        screen.submit("wrong")
        screen.wait("The server refused that key")
        screen.paste(model.key + "\n")
        screen.wait("Key: " + "•" * len(model.key))
        screen.press("enter")
        screen.wait("Which model?")
        screen.press("down", "enter")
        screen.wait("Connected to small at 127.0.0.1")
        screen.until(lambda: model.requests)
        assert config_of(reprise) == {"base_url": model.url, "api_key": model.key, "model": "small"}

        screen.idle()
        screen.submit("/logout")
        screen.wait("Sign out")
        screen.press("y")
        screen.wait("Signed out")
        screen.submit("are you there")
        screen.wait("Connect a model")
        screen.press("esc")
        screen.wait_gone("Connect a model")
        screen.wait("› are you there")
        assert (config_of(reprise), len(model.requests)) == ({}, 1)
        assert model.key.encode() not in screen.raw + (reprise.home / "history").read_bytes()


@pytest.mark.thorough
def test_a_vendors_key_is_saved_with_no_model_that_could_go_stale(reprise, model):
    proxy = {"HTTPS_PROXY": model.url.removesuffix("/v1"), "NO_PROXY": None, "no_proxy": None}
    proxy["https_proxy"] = proxy["HTTPS_PROXY"]  # it refuses, so nothing leaves this machine
    with Screen(reprise, env=UNSET | proxy, ready=False) as screen:
        screen.wait("Connect a model")
        screen.submit("Anthropic")
        screen.wait("Paste your Anthropic API key")
        screen.submit("sk-made-up")
        screen.wait("Leave it empty to follow Anthropic's current coding model")
        screen.press("enter")
        screen.wait("Connected to api.anthropic.com")
    assert config_of(reprise) == {"base_url": "https://api.anthropic.com", "api_key": "sk-made-up"}


def test_a_new_connection_waits_for_work_here_and_is_noticed_elsewhere(reprise, model, request):
    second = ModelServer()
    request.addfinalizer(second.close)
    second.advertise(100_000, "newer")
    second.otherwise = "From the second"
    reprise.configure(f'base_url = "{model.url}"\nmodel = "scripted"\nauto_title = false\n')
    model.say(Reply("Working on it", hold=(finish := threading.Event())))
    with Screen(reprise, env=UNSET) as screen, Screen(reprise, env=UNSET) as elsewhere:
        screen.submit("go")
        screen.wait("Working on it")
        screen.submit("/login")
        screen.wait("Connect a model")
        screen.submit("own")
        screen.wait("Address:")
        screen.submit(second.url)
        screen.wait("waits until 1 conversation has finished")
        assert config_of(reprise)["base_url"] == model.url
        finish.set()
        screen.wait("Connected to newer")
        screen.submit("again")
        screen.wait("From the second")

        elsewhere.submit("and here")
        elsewhere.wait("The saved connection has changed", second.url)
        elsewhere.press("y")
        elsewhere.wait("From the second")
    assert len(model.requests) == 1
