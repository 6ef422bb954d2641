"""Terminals that were started before and after an upgrade share one data folder."""

import pytest

from reprise.actors.protocol import gateway
from reprise.actors.protocol.events import Warned
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.gateway.client import connect
from tests.support.gateway import terminal, until


async def test_a_supervisor_of_the_first_version_is_told_that_the_session_is_held(
    reprise, monkeypatch
):
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.ask("go")
        monkeypatch.setattr(gateway, "VERSION", 1)
        async with connect(screen.launched.socket, screen.launched.token) as old:
            with pytest.raises(Refused, match="newer Reprise") as refused:
                await old.call(gateway.HandOver(session=talk.id, to="x", socket="", forced=True))
        assert refused.value.code == "locked"
        assert (await talk.ask("still mine?")).outcome == "done"


@pytest.mark.thorough
async def test_a_session_that_another_version_holds_is_refused_until_that_ends(
    reprise, monkeypatch
):
    async with terminal(reprise) as holder:
        talk = await holder.open(auto_title=False)
        await talk.ask("go")
        reprise.own_installation("import reprise.actors.protocol.gateway as g; g.VERSION = 99")
        said = reprise.run("-p", "--session", talk.id, "more", status=1).stderr
        assert "another version" in said and "reprise stop" in said
        assert "another version" in reprise.run("ps").stdout
        assert "another version" in reprise.run("stop", talk.id, status=1).stderr
        monkeypatch.setattr(gateway, "VERSION", 99)
        async with terminal(reprise) as viewer:
            viewed = await viewer.open("existing", talk.id)
            warnings = await until(lambda: viewed.events(Warned), "the viewer's warning")
            assert "another version" in warnings[0].text
            with pytest.raises(Refused, match="another version"):
                await viewer.client.call(gateway.TakeOver(session=talk.id))
        assert (await talk.ask("still mine?")).outcome == "done"
    reprise.run("-p", "--session", talk.id, "more")
    assert [one["text"] for one in reprise.entries("user")] == ["go", "still mine?", "more"]
