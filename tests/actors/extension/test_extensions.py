import sys
import tomllib

import pytest

from reprise.actors.conversation.features.plugins.sources import sources
from reprise.actors.extension import api
from reprise.actors.protocol.conversation import Interrupt, Prompt
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.plugins import ListPlugins
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.plugins import Plugins
from tests.support.gateway import terminal, until
from tests.support.manual import examples
from tests.support.product import is_running
from tests.support.script import Raw, call, calls

UNRULY = '''
import os, subprocess, sys, time
from reprise.actors.extension.api import Extension, Watch

extension = Extension()
child = subprocess.Popen(["sleep", "600"])
with open("pids", "a") as pids:
    print(os.getpid(), child.pid, file=pids)

@extension.tool(timeout_s=600)
def act(how: str, schema: list[int] | None = None) -> object:
    """Misbehave."""
    if how == "raise":
        return 1 / 0
    if how == "exit":
        sys.exit("leaving")
    if how == "die":
        os._exit(1)
    if how == "lambda":
        return Watch("never", lambda: None)
    if how == "flood":
        print("noise" * 1_000_000, file=sys.stderr)
        return "\\ud800" + "long " * 2_000_000
    if how == "hang":
        open("hanging", "w").close()
        time.sleep(600)
    return {"schema": schema, "key": os.environ.get("REPRISE_API_KEY")}

@extension.command(timeout_s=0.1)
def slow(words):
    """Never answer."""
    time.sleep(600)
'''


def install(folder, name, entry_points):
    about = folder / f"{name}-1.0.dist-info"
    about.mkdir(parents=True)
    (about / "entry_points.txt").write_text(entry_points)


async def test_the_example_in_the_manual(reprise, model):
    reprise.configure("auto_title = false\n" + examples("extensions.md", "toml")[0])
    (reprise.home / "notes.py").write_text(examples("extensions.md", "python")[0])
    async with terminal(reprise) as screen:
        talk = await screen.open()
        model.say(
            call("ext__notes__wait_for", word="milk"),
            calls(("ext__notes__add", {"text": "a\nb"}), ("ext__notes__add", {"txt": "a"})),
            call("task", description="check it", subagent_type="proofreader"),
            "no mistakes",
            "waiting",
        )
        await talk.ask("go")
        started, failed, wrong, report = model.requests[-1].results
        assert "Started job j1" in started and failed == "A note is one line."
        assert "text: Field required" in wrong and report == "no mistakes"
        assert "`proofreader`: Finds mistakes" in str(model.requests[0].body["tools"])
        theirs = model.requests[-2]
        assert "List each mistake" in theirs.system
        assert {"ext__notes__add", "write_file"}.isdisjoint(theirs.tools)

        model.say(call("ext__notes__add", text="milk", urgent=True))
        await talk.ask("note it")
        await until(lambda: "- URGENT: milk" in model.requests[-1].text and not talk.state.busy)
        assert (await talk.call(RunSlashCommand(line="/jotted"))).text == "- URGENT: milk\n"
        assert (await talk.call(RunSlashCommand(line="/jotted why?"))).prompted
        await until(lambda: "why?\n\n- URGENT: milk" in model.requests[-1].text)
        small = await screen.open(context_window=8000)
        await small.ask("hello")
        assert "window is under 12,000" in small.events(Warned)[-1].text
        assert not talk.events(Warned) and not (reprise.home / "__pycache__").exists()


def test_the_shipped_watches_wake_the_model(reprise, model):
    reprise.configure('extensions = ["wait"]')
    ready = reprise.folder / "ready"

    def page():
        was_asked = ready.exists()
        ready.touch()
        return Raw(200 if was_asked else 503, "")

    model.pages["/health"] = page
    url = model.url.replace("/v1", "/health")
    model.say(
        calls(
            ("ext__wait__for_file", {"path": "ready"}),
            ("ext__wait__for_file", {"path": "../data/token"}),
            ("ext__wait__for_file", {"path": "never", "timeout_s": 0.1}),
            ("ext__wait__for_url", {"url": url}),
        )
    )
    reprise.run("-p", "--allow", "extension(wait/for_url)", "go")
    told = model.requests[-1].text
    for said in ("ready exists.", "outside the workspace", "passed its deadline", "status 200."):
        assert said in told
    assert model.fetched.count("/health") == 2


@pytest.mark.thorough
async def test_an_extension_that_misbehaves_is_named_and_takes_nothing_with_it(reprise, model):
    site = reprise.own_installation()
    install(site, "unruly", "[reprise.extensions]\nunruly = unruly:extension\n")
    (site / "unruly.py").write_text(UNRULY)
    reprise.environment |= {"REPRISE_API_KEY": "secret"}
    reprise.configure('auto_title = false\nextensions = ["gone.py", "typo.py", "empty.py"]')
    (reprise.home / "typo.py").write_text("import os\nos.nothing")
    (reprise.home / "empty.py").touch()

    def act(how, **more):
        return call("ext__unruly__act", how=how, **more)

    def running():
        return [
            pid for pid in (reprise.folder / "pids").read_text().split() if is_running(int(pid))
        ]

    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        model.say(*map(act, ("raise", "exit", "lambda", "flood", "die")), act("well", schema=["1"]))
        assert (await talk.ask("go")).outcome == "done"
        raised, exited, unnamed, long, died, well = model.requests[-1].results
        assert raised == "ZeroDivisionError: division by zero (unruly.py:14)"
        assert exited.startswith("SystemExit: leaving") and "at the top level" in unnamed
        assert len(long) < 60_000 and len(reprise.log()) < 1000
        assert died == "the extension unruly ended unexpectedly"
        assert well == '{"schema":[1],"key":null}'
        await until(lambda: len(running()) == 2)

        before = running()
        model.say(act("hang"))
        await talk.call(Prompt(text="hang"))
        await until((reprise.folder / "hanging").exists)
        await talk.call(Interrupt())
        await until(lambda: len(running()) == 2 and set(running()).isdisjoint(before))
        with pytest.raises(Refused, match=r"unruly gave no answer within 0\.1s"):
            await talk.call(RunSlashCommand(line="/slow"))
        model.say(act("well"))
        await talk.ask("again")
        assert model.requests[-1].results[-1] == '{"schema":null,"key":null}'

        gone, typo, empty, _ = (await talk.call(ListPlugins())).plugins
        assert "there is no file" in gone.trouble and "(typo.py:2)" in typo.trouble
        assert empty.state == "failed" and "no `extension = Extension()`" in empty.trouble
        assert any("the extension typo could not" in one.text for one in talk.events(Warned))
    await until(lambda: not running())


def test_installed_extensions_are_found_and_can_be_switched_off(tmp_path, monkeypatch):
    project = tomllib.loads(examples("extensions.md", "toml")[1])["project"]
    ((group, entries),) = project["entry-points"].items()
    install(tmp_path / "site", "a", f"[{group}]\nnotes = {entries['notes']}\noff = off\n")
    install(tmp_path / "site", "b", f"[console_scripts]\nother = {group}:main\n")
    install(tmp_path / "site", "c", f"[{group}]\nno equals sign\n")
    install(tmp_path / "project", "d", f"[{group}]\nplanted = planted\n")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", [*sys.path, "", ".", str(tmp_path / "site")])
    warnings = []
    settings = Plugins(extensions=("/a/x.py", "/b/x.py", "/a/x.py"), disabled_extensions=("off",))
    assert [(one.name, one.target, one.enabled) for one in sources(settings, warnings.append)] == [
        ("x", "/a/x.py", True),
        ("notes", "reprise_notes:extension", True),
        ("off", "off", False),
    ]
    assert warnings == ["two extensions are called x, so /b/x.py is left out"]


def test_the_interface_is_small_and_names_mistakes():
    assert api.__all__ == ["Extension", "Failed", "Prompt", "Watch"]
    extension = api.Extension()
    assert [name for name in dir(extension) if name[0] != "_"] == ["command", "subagent", "tool"]

    async def later():
        """Documented."""

    for mistake, said in (
        (lambda: extension.tool()(later), "cannot be async"),
        (lambda: extension.tool("add"), "given as name="),
        (lambda: extension.tool()(install), "needs a docstring"),
        (lambda: extension.tool(name="a b")(print), "must begin with a letter"),
        (lambda: [extension.command()(print) for _ in range(2)], "added twice"),
        (lambda: extension.subagent("explore", description="", instructions=""), "built in"),
        (lambda: api.Watch("w", print, interval_s=0), "interval_s must be"),
    ):
        with pytest.raises((TypeError, ValueError), match=said):
            mistake()
