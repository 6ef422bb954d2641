"""The sandbox's network in the running product. Every server is the test's own, on loopback."""

import os
import signal
import sys
from functools import partial

import httpx
import pytest
import trio

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import AnswerCard, Interrupt, Prompt, RevokeRule, StopJob
from reprise.actors.protocol.events import Warned
from reprise.actors.runtime import ports
from tests.support.gateway import terminal, until
from tests.support.ports import free_port
from tests.support.product import is_running
from tests.support.script import Reply, call, calls
from tests.support.small_disk import AS_ORDINARY_USER

pytestmark = pytest.mark.programs

MODE = {"permissions": "sandboxed", "auto_title": False}
SERVE = f"{sys.executable} -m http.server"
# It switches protocols, as a WebSocket server does, and then echoes.
ECHO = r"""
import socket, sys
server = socket.create_server(("::1", int(sys.argv[1])), family=socket.AF_INET6)
while peer := server.accept()[0]:
    assert b"Upgrade: websocket" in peer.recv(9999)
    peer.send(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    peer.send(peer.recv(99))
    peer.close()
"""
UPGRADE = r"""
import os, socket, sys
port = int(os.environ.get("http_proxy", sys.argv[1]).split(":")[-1])
peer = socket.create_connection(("127.0.0.1", port))
peer.send(b"GET http://localhost:%d/ HTTP/1.1\r\nHost: a\r\n" % int(sys.argv[1])
    + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
status = peer.recv(999).split()[1]
peer.send(b"hello")
print(status.decode(), peer.recv(99).decode())
"""


def fetch(port):
    return f"until curl -s localhost:{port}/page; do sleep 0.1; done"


def commands(*lines):
    return calls(*(("execute", {"command": one}) for one in lines))


async def results(talk):
    return [one.text for one in await talk.bodies(ToolResult)]


async def get(url):
    async with httpx.AsyncClient(trust_env=False, verify=False) as client:
        return (await client.get(url)).text


async def test_a_server_is_reached_by_other_commands_and_from_outside(reprise, model, sites):
    port, echo, stopped, taken = free_port(), free_port(), free_port(), sites()
    (reprise.folder / "page").write_text("inside")
    (reprise.folder / "echo.py").write_text(ECHO)
    (reprise.folder / "upgrade.py").write_text(UPGRADE)
    reprise.configure(f'[providers.mine]\nbase_url = "http://localhost:{stopped}/v1"\n')
    servers = [f"{SERVE} {port}", f"{sys.executable} echo.py {echo}"]
    servers += [f"{SERVE} {taken.port} -b ::1", f"{SERVE} {stopped}"]
    model.say(
        calls(*(("execute", {"command": one, "background": True}) for one in servers)),
        commands(
            fetch(port),
            f"until {sys.executable} upgrade.py {echo} 2>/dev/null; do sleep 0.1; done",
        ),
        call("webfetch", url=f"http://localhost:{port}/page"),
        call("task", description="fetch it"),
        commands(fetch(port)),
        "fetched",
        "done",
    )
    async with terminal(reprise) as one:
        talk = await one.open(**MODE)
        await talk.ask("go")
        assert (await results(talk))[4:7] == ["inside", "101 hello", "inside"]
        assert model.requests[-2].results == ["inside"]  # the subagent's
        assert len(reprise.processes("network")) == 1

        def moved(inside):
            told = (one.text for one in talk.events(Warned) if f"port {inside} is" in one.text)
            return next((text.split()[7].rstrip(",") for text in told), None)

        await until(lambda: {port, echo} <= ports.listeners().keys())
        assert ports.listeners()[port] == ["127.0.0.1", "::1"]
        assert await get(f"http://127.0.0.1:{port}/page") == "inside"
        assert await get(f"http://[::1]:{port}/page") == "inside"
        await until(lambda: moved(port) == f"http://localhost:{port}.")
        assert reprise.run_outside(sys.executable, "upgrade.py", str(echo)).stdout == "101 hello\n"
        for users in (taken.port, stopped):
            assert await get(f"{await until(partial(moved, users))}/page") == "inside"
        assert ports.listeners()[taken.port] == ["127.0.0.1"] and stopped not in ports.listeners()
        await talk.call(StopJob(job="j1"))
        await until(lambda: port not in ports.listeners())
    await until(lambda: not reprise.processes() and echo not in ports.listeners())


async def test_a_card_for_a_host_from_asking_to_revoking(reprise, model, sites):
    site = sites()
    rule, curl = f"network(localhost:{site.port})", f"curl -sS {site.url}"
    async with terminal(reprise) as one:
        talk = await one.open(**MODE)

        async def run(choice, command, after_s=0, **more):
            model.say(call("execute", command=command, **more), "done")
            turns = len(await talk.turns(0))
            await talk.call(Prompt(text="go"))
            card = await talk.card()
            await trio.sleep(after_s)
            assert talk.state.cards == (card,) and card.rules == (rule,)
            await talk.call(AnswerCard(card=card.id, choice=choice, reason="not that"))
            await talk.turns(turns + 1)
            return (await results(talk))[-1]

        refused = await run("reject", f"for n in 1 2 3; do {curl} & done; wait; {curl}; {curl}")
        assert f"[localhost:{site.port} was blocked." in refused and "not that" in refused
        assert not site.seen
        # The first client gives up, and the card outlasts the command's timeout too.
        patient = await run("once", f"{curl} -m 0.3 2>&-; {curl}", after_s=4, timeout=3)
        assert patient == "outside" and len(site.seen) == 1 and talk.state.rules == (rule,)
        model.say(commands(curl), call("webfetch", url=site.url), "done")
        await talk.ask("again")
        assert [text.strip() for text in (await results(talk))[-2:]] == ["outside"] * 2
        await talk.call(RevokeRule(rule=rule))
        assert "run it again" in await run("session", f"{curl} -m 0.3", after_s=1)
        await talk.call(RevokeRule(rule=rule))

        model.say(commands(curl))
        await talk.call(Prompt(text="go"))
        await talk.card()
        await talk.call(Interrupt())
        await until(lambda: not talk.state.cards and not talk.state.running)

        later = f"until test -e now; do sleep 0.1; done; {curl} -o got"
        model.say(call("execute", command=later, background=True), "started", "noticed")
        await talk.ask("go")
        (reprise.folder / "now").touch()
        card = await talk.card()
        assert card.background and not talk.state.running
        await talk.call(AnswerCard(card=card.id, choice="session"))
        await until((reprise.folder / "got").exists)


@pytest.mark.parametrize("as_root", [True, False])
def test_guards_without_a_terminal(reprise, model, sites, as_root):
    upstream, allowed, other, own = sites(), sites(), sites(), sites()
    direct = f"curl -sS --noproxy '*' {allowed.url}"
    model.say(
        commands(
            f"curl -s {allowed.url}",
            f"curl -s {other.url}",
            f"curl -s {own.url}",
            direct,
            "env; cat /proc/*/environ /proc/*/cmdline",
            f"kill -INT 1; kill -KILL 1; ls /proc/1/root/ /proc/1/fd/0/; curl -s {allowed.url}",
        ),
        "done",
    )
    rules = [f"--allow=network(localhost:{one.port})" for one in (allowed, own)]
    arguments = ["-p", "--permissions=sandboxed", *rules, "go"]
    if not as_root and os.getuid() == 0:
        reprise.command, *arguments = (*AS_ORDINARY_USER, reprise.command, *arguments)
    variables = {
        "HTTP_PROXY": f"http://me:hunter2-pass@127.0.0.1:{upstream.port}",
        "NO_PROXY": model.url.split("/")[2],
    }
    with ports.mark_as_own(own.port):
        done = reprise.run(*arguments, env=variables, status=3)
    through, unasked, ours, ignoring, seen, holder = model.requests[-1].results
    assert through == "outside" and upstream.seen[0][1] == f"{allowed.url}/"
    assert f"[localhost:{other.port} was blocked." in unasked
    assert f"--allow 'network(localhost:{other.port})'" in done.stderr
    assert "Reprise's own servers" in ours and "proxy" in ignoring.splitlines()[-1]
    assert "\nHTTP_PROXY=http://127.0.0.1:" in seen and "me:" not in seen
    assert holder.count("Permission denied") == 2 and holder.endswith("outside")
    assert not (allowed.seen or other.seen or own.seen) and len(upstream.seen) == 2


def test_the_flag_alone_has_no_way_out_unless_the_network_is_on(reprise, model, sites):
    site = sites()
    for settings, reaches in (("", False), ("[sandbox]\nnetwork = true\n", True)):
        reprise.configure(settings)
        model.say(commands(f"curl -s {site.url}"), "done")
        reprise.run("-p", "--sandbox", "--yolo", f"--allow=webfetch(localhost:{site.port})", "go")
        assert bool(site.seen) == reaches


async def test_a_network_that_dies_leaves_nothing_and_is_replaced(reprise, model):
    async with terminal(reprise) as one:
        talk = await one.open(**MODE)
        for turn, victim in enumerate(("actor", "holder"), 1):
            model.say(commands(f"trap '' TERM; setsid sleep 600 & touch {victim}; wait"), "done")
            await talk.call(Prompt(text="go"))
            await until((reprise.folder / victim).exists)
            (actor,) = reprise.processes("network")
            inside = [
                one for top in (actor, *reprise.processes("job")) for one in top.children(True)
            ]
            (actor if victim == "actor" else actor.children(True)[-1]).send_signal(signal.SIGKILL)
            await talk.turns(turn)
            assert "network died" in (await results(talk))[-1]
            await until(lambda: not any(is_running(one.pid) for one in (actor, *inside)))  # noqa: B023
        model.say(
            commands("sleep 600 & echo $! > pid", "kill $(cat pid) && echo ok"), "done", Reply()
        )
        await talk.ask("go")
        assert (await results(talk))[-1] == "ok"


async def test_nothing_inside_outlives_a_kill_of_every_actor(reprise, model):
    port = free_port()
    server = {"command": f"trap '' TERM; setsid {SERVE} {port}", "background": True}
    model.say(call("execute", **server, until_port=port), "started", "it is up")
    reprise.run("--detach", "--permissions=sandboxed", "go")
    await until(
        lambda: port in ports.listeners() and "listens on port" in repr(model.requests[-1].last)
    )
    (actor,) = reprise.processes("network")
    inside = [one for top in (actor, *reprise.processes("job")) for one in top.children(True)]
    actors = [one for one in reprise.processes() if one not in inside]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for one in actors:
            one.send_signal(number)
    await until(lambda: not any(is_running(one.pid) for one in inside))
    assert port not in ports.listeners()
