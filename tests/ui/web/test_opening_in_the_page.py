"""Which sessions a page can open, under which settings, and the commands that they have."""

import os

import pytest
from bs4 import BeautifulSoup

from tests.support.gateway import until
from tests.support.sample_conversations import MARKUP
from tests.support.sessions import add_session, store_at
from tests.support.web_client import WebProcess, page_of

pytestmark = pytest.mark.thorough


def saved_in(reprise, **configs):
    """A session `reprise-NAME` in a folder NAME. A config of None leaves the folder unmade."""
    database = store_at(reprise.home / "reprise.sqlite")
    for name, config in configs.items():
        if config is not None:
            (reprise.root / name / ".reprise").mkdir(parents=True)
            (reprise.root / name / ".reprise/config.toml").write_text(config)
        add_session(database.sql, name, reprise.root / name, name, reply=f"said in {name}")
    database.sql.close()


async def shown(page, number, session, **more):
    start = len(page.heard)
    assert "error" not in await page.ask(number, do="show", session=session, **more)
    return await page.hear(lambda m: m.get("session") == session and "status" in m, start)


async def row_with(page, words):
    frame = await page.hear(lambda message: words in str(message.get("rows")))
    return BeautifulSoup(next(html for _, html in frame["rows"] if words in html), "html.parser")


@pytest.mark.long
async def test_another_folders_session_has_that_folders_settings_and_commands(reprise, model):
    reprise.configure("auto_title = false")
    saved_in(reprise, other='permissions = "auto"', broken="[[[", gone=None)
    (reprise.home / "commands").mkdir()
    (reprise.home / "commands/review.md").write_text(
        "---\ndescription: Look <script>hard</script>\n---\nReview $1."
    )
    async with page_of(WebProcess(reprise)) as page:
        session = "reprise-other"
        assert (await shown(page, 1, session))["facts"]["mode"] == "manual"
        assert "other/.reprise/config.toml" in (await row_with(page, "trust")).text
        lines = ["/help", "/remember tabs", "/review a.py", "/copy", "/new --x"]
        outside = ["/export ../out.md", "/export .git/config", "/share ~/out.html"]
        replies = [
            await page.ask(number, do="send", session=session, text=line)
            for number, line in enumerate(lines, 10)
        ]
        assert ["error" in one for one in replies] == [False, False, False, True, True]
        assert "needs the full screen" in replies[3]["error"] and "no option" in replies[4]["error"]
        for number, line in enumerate(outside, 15):
            refusal = await page.ask(number, do="send", session=session, text=line)
            assert "this page cannot write to" in refusal["error"]
        listed = await row_with(page, "/deep-plan")
        assert "Look <script>hard</script>" in listed.text and not listed.script
        assert "tabs" in (reprise.root / "other/AGENTS.md").read_text()
        await until(lambda: model.requests)
        assert reprise.entries("user")[-1]["expansion"] == "Review a.py."

        broken = await shown(page, 20, "reprise-broken")
        assert "said in broken" in str(broken["rows"]) and not broken["facts"]["writable"]
        assert "config.toml:1" in broken["status"]
        refusal = await page.ask(21, do="send", session="reprise-broken", text=MARKUP)
        assert "config.toml:1" in refusal["error"]
        (reprise.root / "broken/.reprise/config.toml").unlink()
        assert (await shown(page, 22, "reprise-broken"))["facts"]["writable"]

        def folder_of_the_gone():
            return reprise.sql("SELECT folder FROM sessions WHERE id = 'reprise-gone'")[0][0]

        assert "~/gone (gone)" in (await page.ask(30, do="sessions", everywhere=True))["html"]
        gone = await shown(page, 31, "reprise-gone")
        assert "said in gone" in str(gone["rows"]) and "Move it to ~/work" in gone["status"]
        assert folder_of_the_gone() == str(reprise.root / "gone")
        assert (await shown(page, 32, "reprise-gone", move=True))["facts"]["writable"]
        await until(lambda: folder_of_the_gone() == str(reprise.folder))


def test_a_sandbox_that_cannot_be_had_is_refused_before_any_address_is_given(reprise):
    refused = reprise.run("web", "--sandbox", env={"PATH": os.devnull}, status=2)
    assert "no sandbox here" in refused.stderr and not refused.stdout
