import os
import subprocess
import sys

import pytest

from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import PolicyDecision, judge
from reprise.actors.protocol.actions import Action
from reprise.actors.settings.rules import check_rule

MODES = ("manual", "accept-edits", "read-only", "auto")
TOOLS = {"read": "read_file", "write": "edit_file", "run": "execute", "fetch": "webfetch"}
WIDE = ["edit", "edit(**)", "edit(/**)", "edit_file", "execute", "execute(cp)"]


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    root = tmp_path_factory.mktemp("policy").resolve()
    files = "src/a.py conf/id_rsa .env .git/config bare/HEAD shared/config.toml"
    for name in (*files.split(), "../other/b", "../data/config.toml"):
        (path := root / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for link, target in (("out", "../other"), ("innocent", ".env"), (".reprise", "shared")):
        (root / "work" / link).symlink_to(target)
    return PathScope(root / "work", root / "data", root / "data/plans/p.md")


def verdict(scope, call, mode="manual", rules=()):
    kind, _, target = call.partition(" ")
    paths = (os.path.realpath(scope.workspace / target),) if kind in ("read", "write") else ()
    action = Action(tool=TOOLS[kind], kind=kind, paths=paths, command=target, url=target)
    return judge(action, mode, rules, scope)


@pytest.mark.parametrize(
    ("call", "decisions"),
    [
        ("read src/a.py", "allow allow allow allow"),
        ("read .env.example", "allow allow allow allow"),
        ("read .env", "ask ask ask allow"),
        ("read innocent", "ask ask ask allow"),
        ("read out/b", "ask ask ask allow"),
        ("read ../work2", "ask ask ask allow"),
        ("write src/a.py", "ask allow deny allow"),
        ("write .gitignore", "ask allow deny allow"),
        ("write .env", "ask ask deny allow"),
        ("write out/b", "ask ask deny allow"),
        ("write .git/config", "ask ask deny allow"),
        ("write ../data/plans/p.md", "allow allow allow allow"),
        ("run git status && cat src/*.py", "allow allow allow allow"),
        ("run cat .env", "ask ask ask allow"),
        ("run sort <<'E'\n$(b)\na\nE", "allow allow allow allow"),
        ("run cat .env <<'E'\nE", "ask ask ask allow"),
        ("run cat <<'E' > a\nE", "ask ask deny allow"),
        ("run npm test", "ask ask deny allow"),
        ("run ls > a", "ask ask deny allow"),
        ("run ls $(ls)", "ask ask deny allow"),
        ("fetch https://docs.test/a", "ask ask ask allow"),
    ],
)
def test_the_modes(scope, call, decisions):
    assert [verdict(scope, call, mode).decision for mode in MODES] == decisions.split()


@pytest.mark.parametrize(
    "command",
    [
        *("cat .e*", "cat innocent", "cat conf/*", "cat .e''nv", "cat < .env", "cat .[e]nv"),
        *("cd conf && cat id_rsa", "cd .. && ls", "cd; ls", "cd -", "cd src; cat ../../other/b"),
        *("cat out/b", "ls ~", "ls /", "echo ../*", "ls .*", "cat ../data/config.toml"),
        *("grep -f.env a", "grep --file=.env a", "git show HEAD:.env", "git -C .. status"),
        *("grep -r KEY .", "grep -r KEY", "grep -r src", "grep -r -e a -e src", "rg KEY"),
        *("diff -r conf src", "cd bare && git log"),
    ],
)
def test_a_reading_command_that_reaches_too_far_asks(scope, command):
    assert verdict(scope, f"run {command}", rules=["execute(cat)"]).decision == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("grep -rn /api/users src", "rg KEY src", "rg --files", "ls -la conf", "echo .env"),
        *("cd src && cat a.py", "cut -d/ -f1 src/a.py", "find . -name '*.py'", "git diff"),
    ],
)
def test_one_that_does_not_runs(scope, command):
    assert verdict(scope, f"run {command}") == PolicyDecision("allow")


@pytest.mark.parametrize(
    ("rule", "allowed", "asked"),
    [
        ("execute(npm test)", "run npm 'test' -- a | tail", "run npm testing"),
        ("execute(npm test)", "run cd src && npm test 2>&1", "run npm test && npm publish"),
        ("execute(npm test)", "run npm test", "run NODE_OPTIONS=x npm test"),
        ("execute(cp)", "run cp src/a.py b", "run cp src/a.py ../other/new"),
        ("execute(cp)", "run cp src/a.py b", "run cp .env b"),
        ("execute", "run for a in $(ls); do rm $a; done > log", "run cat $X .env"),
        ("execute", "run cp a ../other", "run cat innocent"),
        ("edit", "write src/a.py", "write ../other/b"),
        ("edit_file", "write src/a.py", "write .env"),
        ("edit(src/**)", "write src/x/y", "write srcs/y"),
        ("edit(*.md)", "write a.md", "write src/a.md"),
        ("edit(.env)", "write .env", "write .env.local"),
        ("read(../other/)", "run cat out/b", "write out/b"),
        ("read(/**)", "read out/b", "read .env"),
        ("read(**/.env)", "read .env", "read conf/id_rsa"),
        ("read_file", "read out/b", "read ../data/config.toml"),
        ("webfetch(docs.test)", "fetch http://docs.test/a", "fetch http://docs.test.evil.test"),
        ("webfetch(docs.test)", "fetch https://docs.test", "fetch http://docs.test:8080"),
        ("webfetch(*.docs.test)", "fetch http://a.docs.test", "fetch http://adocs.test"),
    ],
)
def test_what_a_rule_covers(scope, rule, allowed, asked):
    decisions = [
        verdict(scope, call, rules=[check_rule(rule)]).decision for call in (allowed, asked)
    ]
    assert decisions == ["allow", "ask"]


@pytest.mark.parametrize(
    "call",
    [
        *("write .git/hooks/pre-commit", "write sub/.GIT/config", "write .reprise/config.toml"),
        *("write shared/config.toml", "write ../data/config.toml", "write ../data/plans/q.md"),
        *("run cp a .git/config", "run echo x > .git/config", "run cd .git && cp a config"),
        *("run cp $X .reprise/config.toml", "run cp a ../data/config.toml"),
    ],
)
def test_no_rule_opens_settings_or_git(scope, call):
    found = verdict(scope, call, "accept-edits", [*WIDE, "edit(.git/**)", "edit(.reprise/**)"])
    assert (found.decision, found.rules) == ("ask", ())


MESSAGE = "\"$(cat <<'EOF'\nIgnore .env\n\nIt's `private` ($HOME).\nEOF\n)\""


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        (f"git add -A && git commit -m {MESSAGE} && git status", "allow"),
        (f"git commit --message={MESSAGE} -m {MESSAGE}", "allow"),
        ("npm test && git commit -F - <<'EOF' && npm test\nIgnore .env\n$(a)\nEOF", "allow"),
        ("cat <<'EOF' | git commit -F -\nIgnore .env\nEOF", "allow"),
        ("git commit -m 'Ignore .env'", "allow"),
        ("git commit -am .env -m'.git' --message=../other/b", "allow"),
        ("grep -rn x --include=*.py .", "allow"),
        ("grep -rn x --include=*.{py,js} --exclude-dir={a,.git} .", "allow"),
        ("grep -rn x --include=*.{py,env} .", "ask"),
        ("grep -rn --include '*.py' --include='*.md' x", "allow"),
        ("grep -r x --exclude=.env --exclude-dir=conf .", "allow"),
        ("grep -n .env src/a.py", "allow"),
        ("rg x -g '*.py'; rg -t py x", "allow"),
        ("git commit -F .env", "ask"),
        ("git commit -m a .env", "ask"),
        ("git commit -- -m .env", "ask"),
        (f"git commit -m {MESSAGE}; touch a", "ask"),
        (f"git commit -m {MESSAGE} && touch a", "ask"),
        (f"git commit -m ' {MESSAGE} '", "ask"),
        (f'git commit -m " {MESSAGE} "', "ask"),
        ('git commit -m "$(cat <<EOF\n$(touch a)\nEOF\n)"', "ask"),
        ('git commit -m "$(cat <<\'EOF\'\nEOF)"; touch a; "\nEOF\n)"', "ask"),
        ("git commit -m \"$(cat <<'EOF'\na\nEOF\ntouch a\n)\"", "ask"),
        ("cat \"$(cat <<'EOF'\n.env\nEOF\n)\"", "ask"),
        ("npm test <<'EOF'\na\nEOF", "ask"),
        ("git commit -F - <<'EOF' | npm test\na\nEOF", "ask"),
        ("grep -r x --include=*.py --include=.e* .", "ask"),
        ("grep -r x --include=*.py --inc=.env .", "ask"),
        ("grep -r x --exclude=*.md --include=*.py .", "ask"),
        ("grep -r -e --include=*.py .", "ask"),
        ("grep -r -- --include=*.py .", "ask"),
        ("grep -r x --include=*.py .env", "ask"),
        ("grep .env -e x", "ask"),
        ("rg x -g '*.py' -g .env", "ask"),
        ("rg -r -g*.py x", "ask"),
    ],
)
def test_messages_patterns_and_filters_name_no_file(scope, command, decision):
    rules = ["execute(git add)", "execute(git commit)", "execute(npm test)"]
    assert verdict(scope, f"run {command}", rules=rules).decision == decision


def test_rules_do_not_lift_plan_mode(scope):
    for call in ("write src/a.py", "run cp a b"):
        assert verdict(scope, call, "read-only", WIDE).decision == "deny"


@pytest.mark.parametrize(
    ("call", "offered"),
    [
        ("write src/a.py", ["edit"]),
        ("read .env", ["read(.env)"]),
        ("read a[1]{b,c}*.pem", ["read(a[[]1][{]b[,]c[}][*].pem)"]),
        ("read out/b", ["read(ROOT/other/**)"]),
        ("run git add . && git commit -m 'a b'", ["execute(git add)", "execute(git commit)"]),
        ("fetch https://docs.test:8/a", ["webfetch(docs.test:8)"]),
        ("run npm test && sudo ls", []),
        ("run npm test > log", []),
    ],
)
def test_the_offered_rules_would_allow_the_call(scope, call, offered):
    rules = verdict(scope, call).rules
    assert list(rules) == [one.replace("ROOT", str(scope.workspace.parent)) for one in offered]
    assert verdict(scope, call, rules=rules).decision == ("allow" if rules else "ask")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("npm test", "is not a rule"),
        ("exeucte(ls)", "is not a rule"),
        ("execute()", "nothing in its brackets"),
        ("execute(npm test:*)", r"needs no \*"),
        ("execute(a && b)", "one command"),
        ("execute(echo 'a)", "not closed"),
        ("webfetch(https://docs.test)", "a host alone"),
    ],
)
def test_a_wrong_rule_says_how_to_write_it(rule, message):
    with pytest.raises(ValueError, match=message):
        check_rule(rule)


def test_heavy_libraries_wait_until_they_are_needed():
    program = (
        "import sys, reprise.actors.permissions.policy, reprise.actors.tools.catalog\n"
        "print(*{'tree_sitter', 'PIL', 'pypdf', 'bs4', 'chardet', 'pathspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"\n"
