import re
from contextlib import closing

import pytest

from reprise.actors.probe import checks
from reprise.actors.probe.actor import read_server_models
from reprise.actors.probe.checks import try_model
from reprise.actors.protocol.probe import ReadServerModels, ServerModels, TryModel
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import Endpoint
from tests.support.model_client import APIS, complaint
from tests.support.script import Call, Raw, Reply
from tests.support.vendors import Gateway, claude


def able(seen):
    """A model that can do all that is checked, from what the request really holds."""
    if not seen.results:
        return Reply(thinking="I need the tool.", calls=[Call("read_locker", {"locker": "A"})])
    if "primes" in seen.last:
        asked = seen.body.keys() & {"thinking", "reasoning", "reasoning_effort"}
        return Reply("Five.", thinking="Counting." if asked else "")
    if "colour" in seen.last:
        return "Purple and yellow." if seen.media else "I see none."
    return seen.results[0]


async def outcomes(model, api="chat"):
    endpoint = Endpoint(base_url=model.url, api=api, model="scripted")
    trial = await try_model(TryModel(endpoint=endpoint, environment=b""))
    return {check.name: check.outcome for check in trial.checks}, trial


async def offer(url):
    return await read_server_models(
        ReadServerModels(endpoint=Endpoint(base_url=url), environment=b"")
    )


@pytest.mark.parametrize("page", [Raw(200, "<html>"), {"data": [1]}, Raw(400, "")])
async def test_a_server_need_not_list_its_models(model, page):
    model.pages["/v1/models"] = page
    assert await offer(model.url.removesuffix("/v1")) == ServerModels(base_url=model.url)


async def test_a_dead_server_is_named_without_its_password(model):
    model.close()
    with pytest.raises(Refused, match=f"cannot reach {model.url}"):
        await offer(model.url.replace("//", "//user:secret@"))


@pytest.mark.parametrize("api", APIS)
async def test_an_able_model_passes_every_check(model, api):
    model.advertise(50_000)
    model.otherwise = able
    found, trial = await outcomes(model, api)
    assert found == dict.fromkeys(
        ("model", "call", "result", "thinking", "image", "resume"), "works"
    )
    assert trial.spent.requests == len(model.requests) == 5
    assert all(seen.max_tokens <= 2048 for seen in model.requests)
    if api != "chat":
        assert len(model.requests[-1].signatures) == 2, "the resume carries the signed thinking"


async def test_each_check_can_fail(model):
    guess = "Purple and yellow, I suppose."
    model.otherwise = lambda seen: complaint("images are not supported") if seen.media else guess
    found, trial = await outcomes(model)
    assert found == {
        **dict.fromkeys(("model", "thinking", "image"), "lacking"),
        **dict.fromkeys(("call", "result", "resume"), "fails"),
    }
    assert "images are not supported" in trial.checks[4].text


async def test_a_model_that_rambles_is_judged_by_what_it_has_said(model, monkeypatch):
    def rambling(seen):
        endless = Reply("and so on " * 50, thinking="Counting.", hold=model.closing)
        return endless if "primes" in seen.last else able(seen)

    monkeypatch.setattr(checks, "ENOUGH_S", 0)
    model.otherwise = rambling
    found, trial = await outcomes(model)
    assert (found["thinking"], found["resume"], trial.spent.unreported) == ("works", "works", 1)


async def test_nothing_more_is_sent_once_the_first_request_is_refused(model):
    model.key = "another"
    found, trial = await outcomes(model)
    assert (found, trial.spent.requests, len(model.declined)) == ({"call": "fails"}, 0, 1)


@pytest.mark.thorough
@pytest.mark.long
def test_live_reports_the_cost_and_leaves_nothing_behind(reprise):
    scratch = reprise.root / "tmp"
    scratch.mkdir()
    with closing(Gateway()) as gateway:
        gateway.listed = [claude("opus-4", "retired"), claude("haiku-5-5"), claude("sonnet-7")]
        gateway.otherwise = able
        env = {"REPRISE_BASE_URL": gateway.url, "REPRISE_API": "anthropic", "REPRISE_MODEL": None}
        env["TMPDIR"] = str(scratch)
        reprise.run("doctor", env=env)
        assert gateway.posted == []
        shown = reprise.run("doctor", "--live", env=env).stdout
        assert "(anthropic, claude-sonnet-7, chosen from its list)" in shown
        assert "ok    model    claude-sonnet-7 (anthropic), with a window of 777,000" in shown
        assert re.search(r"ok    resume .*\n +cost +5 requests, \S+ tokens in .*: unpriced", shown)
        assert sorted(reprise.root.rglob("*")) == [scratch, reprise.folder]

        shown = reprise.run("doctor", "-m", "claude-opus-4", env=env, status=1).stdout
        assert "FAIL  endpoint claude-opus-4 is retired; use claude-sonnet-7" in shown
        gateway.otherwise = "No."
        assert "FAIL  call" in reprise.run("doctor", "--live", env=env, status=1).stdout
