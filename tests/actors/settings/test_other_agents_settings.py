"""Claude Code's and Codex's settings: what holds at once, what waits, and what is broken."""

import json

import pytest

from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.actions import Action
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader, trust
from reprise.actors.settings.other_agents.rules import from_claude
from reprise.actors.settings.paths import Home
from tests.support.knowledge import put
from tests.support.script import call


@pytest.mark.parametrize(
    ("theirs", "allowed", "denied"),
    [
        ("Bash(npm test:*)", ["execute(npm test)"], ["execute(npm test)"]),
        ("Bash(rm -r dist)", ["execute(rm -r dist $)"], ["execute(rm -r dist)"]),
        ("Bash(git * main)", [], ["execute(git * main)"]),
        ("Bash(*)", ["execute"], ["execute"]),
        ("Read(secrets/**)", ["read(secrets/**)"], ["read(**/secrets/**)"]),
        ("Read(//etc/hosts)", ["read(/etc/hosts)"], ["read(/etc/hosts)"]),
        ("Edit(/src/**)", ["edit(./src/**)"], ["edit(./src/**)", "edit(/src/**)"]),
        ("WebFetch(domain:a.example)", ["webfetch(a.example)"], ["webfetch(a.example)"]),
        ("mcp__db__drop_*", ["mcp(db/drop_*)"], ["mcp(db/drop_*)"]),
        ("Agent(Explore)", [], ["task(Explore)"]),
        ("Bash(run_in_background:true)", [], []),
        ("Teleport", [], []),
    ],
)
def test_rules(theirs, allowed, denied):
    assert [from_claude(theirs, None, denies=one) for one in (False, True)] == [allowed, denied]


def test_an_exact_rule_allows_no_more_words(tmp_path):
    def decision(command):
        action = Action(tool="execute", kind="run", command=command)
        scope = PathScope(tmp_path / "work", tmp_path / "data", tmp_path / "plan")
        return judge(action, "manual", ["execute(make all $)"], scope).decision

    assert [*map(decision, ("make all", "make all install", "make"))] == ["allow", "ask", "ask"]


@pytest.fixture
def load(tmp_path):
    home, folder = Home(tmp_path / "data"), tmp_path / "work"

    def load(files, trusted=False, adopted=()):
        for name, content in files.items():
            put(
                tmp_path / name,
                content if isinstance(content, str | bytes) else json.dumps(content),
            )
        put(home.config, f"adopted_settings = {[str(tmp_path / one) for one in adopted]}")
        if trusted:
            trust.grant(home, folder)
        return loader.load(home, folder, {"HOME": str(tmp_path)}, {})

    return load


def test_denials_hold_at_once_and_the_rest_waits_for_adoption_and_trust(load):
    permissions = {"deny": ["Bash(curl:*)", "Teleport"], "ask": ["Bash(git push:*)"]}
    permissions["allow"] = ["Bash(git:*)", "Bash(make:*)"]
    files = {
        "work/.claude/settings.json": {"permissions": permissions},
        "work/.mcp.json": {"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}},
        "work/.reprise/config.toml": '[mcp_servers.b]\ncommand = "ours"',
        ".codex/rules/a.rules": 'prefix_rule(pattern=["gh", ["pr", "api"]], decision="forbidden")',
        ".codex/config.toml": '[mcp_servers.c]\nurl = "http://c"\ndisabled_tools = ["drop"]',
    }
    loaded = load(files, adopted=["work/.claude/settings.json"])
    assert loaded.settings.deny == ("execute(gh pr)", "execute(gh api)", "execute(curl)")
    assert (loaded.settings.allow, loaded.settings.mcp_servers) == ((), {})
    for words in ("Teleport is not understood", "ignoring allow", "ignoring the MCP server a"):
        assert words in "\n".join(loaded.warnings)
    settings = load({}, trusted=True).settings
    assert {name: one.command for name, one in settings.mcp_servers.items()} == {
        "a": "a",
        "b": "ours",
    }
    assert settings.allow == ()
    settings = load({}, trusted=True, adopted=files).settings
    assert settings.allow == ("execute(make)",)
    assert "c" in settings.mcp_servers and "mcp(c/drop)" in settings.deny


@pytest.mark.parametrize("content", ["{", "[]", '{"mcpServers": 1, "permissions": 1}', "[" * 9999])
def test_a_broken_file_is_named_and_costs_only_itself(load, content):
    files = dict.fromkeys(("work/.mcp.json", "work/.claude/settings.json"), content)
    files["work/.claude/settings.local.json"] = '{"permissions": {"deny": ["Bash"]}}'.encode(
        "utf-16"
    )
    loaded = load(files)
    assert loaded.settings.deny == ("execute",)
    assert "settings.json: it was not loaded" in loaded.warnings[0]
    assert ".mcp.json: it was not loaded" in loaded.warnings[1]


SETTINGS, RULES = "work/.claude/settings.json", ".codex/rules/a.rules"
BOTH = '"Bash(rm:*)", "Read(a/**/b)"'


@pytest.mark.parametrize(
    "content",
    [
        '{"permissions": {"allow": ["Bash"], "deny": [BOTH,]}}',
        '{"permissions": {"allow": ["Read(/**)]\n "deny": [BOTH]}}',
        '{"permissions": {"deny": ["Bash(rm:*)" // not "Bash"\n /* ] */ "Read(a/**/b)"}}',
        '{"permissions": {\n// "deny": [\n// "Edit"],\n deny: [BOTH], "allow": [',
        '<<<<<<< a\n"deny": ["Bash(rm:*)"]\n=======\n"deny": ["Read(a/**/b)"]\n>>>>>>> b',
        '{"permissions": [{"deny": [BOTH]}]}',
        '{"permissions": {"deny": [BOTH]}, "hooks": 1}',
        '{"permissions": {"deny": ["Bash(rm:*", 5, "Read(a/**/b)"]}}',
    ],
)
def test_the_deny_rules_of_a_broken_file_hold_and_it_allows_nothing(load, content):
    loaded = load({SETTINGS: content.replace("BOTH", BOTH)}, trusted=True, adopted=[SETTINGS])
    assert (loaded.settings.deny, loaded.settings.allow) == (("execute(rm)", "read(a/**/b)"), ())
    assert "settings.json" in loaded.warnings[0]


def test_a_broken_rule_of_codex_costs_only_itself(load):
    loaded = load({RULES: 'prefix_rule(["ls"\nprefix_rule(pattern=["rm"], decision="forbidden")'})
    assert loaded.settings.deny == ("execute(rm)",) and "line 1 is not" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (SETTINGS, b"\0\1\2"),
        (SETTINGS, '{"permissions": {"deny": ["Bash(rm:*)", "Re'),
        (SETTINGS, '{"permissions": {"deny": ["Bash(rm:*),\n "Edit"]}}'),
        (SETTINGS, '{"permissions": {"deny": ["Bash(rm:*)"], "Edit"]}}'),
        (SETTINGS, '{"permissions": {"deny": {"Bash": ["rm"]}}}'),
        (RULES, 'prefix_rule(pattern=["rm", decision="forbidden")'),
        (RULES, 'prefix_rule(pattern=RISKY, decision="forbidden")'),
    ],
)
def test_nothing_runs_if_deny_rules_may_be_lost(load, name, content):
    with pytest.raises(Refused, match=f"{name}: .*does not run without its deny rules"):
        load({name: content})


@pytest.mark.parametrize(
    "content", ['{"hooks": {"PreToolUse": [', '{"hooks": {"PreToolUse": [1]}}']
)
def test_nor_if_an_adopted_guard_may_be(load, content):
    assert "not loaded" in load({SETTINGS: content}).warnings[0]
    with pytest.raises(Refused, match="without its hooks"):
        load({}, adopted=[SETTINGS])


def test_a_broken_server_costs_only_itself(load):
    servers = {
        "a": {"command": 1},
        "b": [],
        "c": {"type": "ws"},
        "d": {"type": "sse", "url": "http://d"},
    }
    loaded = load({"work/.mcp.json": {"mcpServers": servers}}, trusted=True)
    assert {name: one.transport for name, one in loaded.settings.mcp_servers.items()} == {
        "d": "sse"
    }
    assert [one.split("MCP server ")[1][0] for one in loaded.warnings] == ["a", "b", "c"]


GUARD = """
import json, os, sys
given = json.load(sys.stdin)
if given["tool_name"] == "Bash" and "forbidden" in given["tool_input"]["command"]:
    answer = {"permissionDecision": "deny", "permissionDecisionReason": "No."}
    print(json.dumps({"hookSpecificOutput": answer}))
elif given["tool_input"].get("file_path") == os.environ["CLAUDE_PROJECT_DIR"] + "/locked":
    sys.exit(2)
else:
    sys.exit(1)
"""


@pytest.mark.thorough
def test_the_offer_is_made_once_and_an_adopted_guard_still_guards(reprise, model):
    hook = {"command": f"{reprise.python} {put(reprise.root / 'guard.py', GUARD)}"}
    hooks = {
        "PreToolUse": [{"matcher": "Bash|Write", "hooks": [hook]}],
        "Setup": [{"hooks": [hook]}],
    }
    put(reprise.root / ".claude/settings.json", json.dumps({"hooks": hooks}))
    asked = reprise.run("-p", "/adopt", status=1).stderr
    assert "(1 hook). /adopt" in asked and "to take: a tool.before hook" in asked
    assert "no equivalent: a Setup hook" in asked
    assert "not in use yet" not in reprise.run("--yolo", "-p", "/adopt").stderr
    model.say(
        call("execute", command="touch forbidden"),
        call(
            "apply_patch",
            patch="*** Begin Patch\n*** Add File: a\n+x\n*** Add File: locked\n+x\n*** End Patch",
        ),
        call("write_file", path="open", content="x"),
        "Done.",
    )
    reprise.run("--yolo", "-p", "Go")
    assert model.requests[-1].results[0].endswith("blocked it: No.")
    assert [path.name for path in reprise.folder.iterdir()] == ["open"]
