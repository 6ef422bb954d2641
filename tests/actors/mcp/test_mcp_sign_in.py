"""OAuth against the SDK's own server."""

import subprocess
from pathlib import Path

import httpx
import pytest
import trio
from mcp.client.oauth import StoreKey
from mcp.shared.auth import OAuthClientInformationFull

from reprise.actors.secrets.oauth import TokenFile
from tests.support.oauth_server import Authority, guarded_server
from tests.support.product import wait_for
from tests.support.script import call, calls


def sign_in(reprise, *, pasted):
    """As a browser would: on this machine it reaches the listener, and elsewhere it does not."""
    login = reprise.start("mcp", "login", "far", stdin=subprocess.PIPE)
    page = login.stdout.readline().decode().strip()
    assert page, reprise.finish(login).stderr
    with httpx.Client(trust_env=False) as browser:
        callback = browser.get(page).headers["location"]
        if pasted:
            login.stdin.write(b"oops\n")
            login.stdin.flush()
            next(line for line in login.stderr if b"that is not the address" in line)
        else:
            browser.get(callback)
    done = reprise.finish(login, callback + "\n" if pasted else None)
    assert done.returncode == 0 and "signed in to far" in done.stderr, done.stderr
    return callback


@pytest.mark.thorough
def test_tokens_are_kept_like_keys_and_refreshed_once_for_all_terminals(reprise, model):
    with guarded_server(authority := Authority()) as url:
        reprise.run("mcp", "add", "far", url)
        assert "run `reprise mcp login far`" in reprise.run("-p", "hello").stderr
        sign_in(reprise, pasted=True)
        tokens = reprise.home / "mcp-tokens.json"
        assert tokens.stat().st_mode & 0o777 == 0o600

        authority.access.clear()
        looks = calls(("mcp__far__whoami", {}), ("execute", {"command": f"env; cat {tokens}"}))
        model.otherwise = lambda seen: "done" if seen.results else looks
        for process in [reprise.start("-p", "--yolo", "who?") for _ in range(2)]:
            done = reprise.finish(process)
            assert (done.stdout, done.stderr) == ("done\n", "")
        said, printed = model.requests[-1].results
        assert said.startswith("you sent [") and '"refresh_token": "[' in printed
        assert len(authority.issued) == 4
        saved = str(reprise.entries()) + reprise.log() + str([it.body for it in model.requests])
        assert not [token for token in authority.issued if token in saved]

        assert "revoked" in reprise.run("mcp", "remove", "far").stderr
        assert not authority.access and authority.issued[-1] not in tokens.read_text()
        wait_for(lambda: not reprise.processes())


@pytest.mark.thorough
@pytest.mark.long
def test_a_client_that_was_registered_by_hand(reprise, model, free_tcp_port):
    authority, callback = Authority(), f"http://localhost:{free_tcp_port}/callback"
    authority.clients["mine"] = OAuthClientInformationFull(
        client_id="mine",
        client_secret="hush-0123456789",
        token_endpoint_auth_method="client_secret_post",
        redirect_uris=[callback],
    )
    with guarded_server(authority, registers=False) as url:
        table = f"[mcp_servers.far]\nurl = '{url}'\n"
        reprise.configure(table)
        assert "set its client_id" in reprise.run("mcp", "login", "far", status=2).stderr
        table += f"client_id = 'mine'\nclient_secret = '${{HUSH}}'\ncallback_port = {free_tcp_port}"
        reprise.configure(table)
        reprise.environment["HUSH"] = "hush-0123456789"
        assert sign_in(reprise, pasted=False).startswith(callback)
        authority.access.clear()
        model.say(call("mcp__far__whoami"), "done")
        reprise.run("-p", "--yolo", "who?")
        assert model.requests[-1].results[0].startswith("you sent [")


async def test_of_several_writers_only_one_replaces_a_value(tmp_path: Path):
    (path := tmp_path / "tokens.json").write_text("[damaged")
    key, won = StoreKey(kind="tokens", id="one"), []

    async def write(number):
        won.append(await TokenFile(path).compare_and_set(key, '{"n":0}', f'{{"n":{number}}}', None))

    assert await TokenFile(path).compare_and_set(key, None, '{"n":0}', None)
    async with trio.open_nursery() as nursery:
        for number in range(1, 5):
            nursery.start_soon(write, number)
    assert sorted(won) == [False, False, False, True]
    store = TokenFile(path)
    assert await store.compare_and_set(key, await store.get(key), "{}", -1)
    assert await store.get(key) is None
