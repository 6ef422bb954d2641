"""Deny rules: however a command or a path is spelt, and without refusing ordinary work."""

import subprocess

import pytest

from reprise.actors.permissions.denials import refusal
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.gateway import Open
from reprise.actors.settings.rules import parse_denial
from reprise.supervisor.gateway.client import connect
from tests.support.gateway import terminal
from tests.support.knowledge import put
from tests.support.script import call

RULES = ["execute(git push)", "execute(rm -rf)", "execute(curl)", "execute(psql *DROP*)"]
RULES += ["read(private/**)", "read(*.vault)", "edit(tests/)", "webfetch(evil.example)"]
RULES += ["mcp(my_db/drop_*)", "task(Explore)", "remember"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("denials").resolve()
    for name in ("private/plan.txt", "src/a.py", "deep/er/x.vault", "tests/t.py", "bin/git"):
        put(root / name, "text")
    (root / "link").symlink_to("private/plan.txt")
    (root / "g").symlink_to("bin/git")
    subprocess.run(["git", "init", "-q", root], check=True)
    subprocess.run(["git", "-C", root, "add", "private", "src"], check=True)
    return root


def denied(command, folder):
    return refusal(Action(tool="execute", kind="run", command=command), RULES, folder)


@pytest.mark.parametrize(
    "command",
    [
        *("git push", "ls && git  push origin", "/usr/bin/git push", "./g push", "git -C . push"),
        *("A=1 git push", "sudo -u me env A=1 timeout 5 git push", "g'i't \"pu\"sh", "\\git push"),
        *("git \\\npush", "echo $(git push)", "echo `git push`", "(git push) &", "git >x push"),
        *("for a in 1; do git push; done", "f() { git push; }; f", "bash -lc 'cd .; git push'"),
        *("eval git push", "echo 'git push' | sh", "bash <<EOF\ngit push\nEOF", "{git,push}"),
        *("sh <<< 'git push'", "ls | xargs -n1 curl", "find . -exec curl {} +", "uv run curl x"),
        *("g=git; $g push", "git $verb", "sudo $tool", "$'\\x63url' x", 'sh -c "$x"', "time curl"),
        *("rm -fr x", "rm x -r -f", "rm --recursive --force x", "rm -Rfv x", "psql -c 'DROP x'"),
        *("cat <<EOF\n$(curl x)\nEOF", "/usr/bin/cur? x", "if true; then git push", "! git push"),
        *("cat private/plan.txt", "cat ./src/../private/plan.txt", "cat link", "cat pri*/p*"),
        *("cd deep && cat er/x.vault", "wc <link", "f=link; cat $f", "cat $PWD/PRIVATE/plan.txt"),
        *("grep -r text .", "rg text", "tar cf x.tar deep", "cp -r deep copy", "cat {a,link}"),
        *("git show HEAD:private/plan.txt", "python -c \"open('link')\"", "echo link | xargs cat"),
        *("echo x > tests/t.py", "sed -i s/a/b/ tests/t.py", "rm -r .", "cp src/a.py tests"),
        *("mv tests old", "echo x | tee -a tests/new.py", "dd if=link"),
        *("grep -r -A 3 src", "grep -r -e src", "rg -g src text", "ls private", "source link"),
        *("find . -exec cat {} +", "find . -name '*.vault' -exec cat {} +", "ls * | xargs cat"),
        *("find . ! -name '*.py' -exec cat {} +", "find . -exec cat {} + -name '*.py'"),
        *(
            "find . -type f | xargs grep x",
            "git ls-files -z | xargs -0 cat",
            "rg --files | xargs cat",
        ),
    ],
)
def test_denied_however_it_is_spelt(command, folder):
    assert denied(command, folder)


@pytest.mark.parametrize(
    "command",
    [
        *("git status", "git stash push", "git log --grep push", "git commit -m 'git push'"),
        *("git commit -m \"$(cat <<'EOF'\nNo git push\nEOF\n)\"", 'git -C "$d" status', "rm -r x"),
        *("echo git push", "which curl", "command -v curl", "grep curl src/a.py", "ls", "ls -la ."),
        *("pytest tests", "cat tests/t.py", "cp tests/t.py x", "echo x.vault >> .gitignore"),
        *(
            "grep -r text src",
            "grep -r --include=*.py text .",
            "$VENV/bin/python x",
            "cp src/a.py .",
        ),
        *('for f in src/*; do timeout 5 wc "$f"; done', "env A=$B make", "psql -c 'SELECT 1'"),
        *("source .venv/bin/activate && pytest", "cat > x <<'EOF'\ngit push\nEOF"),
        *("grep -rn -A3 text src", "grep -rP -C 3 -e text src", "rg text -m 1 src/*.py", "ls *"),
        *("du -sh *", "find . -not -path './private/*'", "find . -name '*.py' -exec wc {} +"),
        *("find . -name '*.py' | xargs wc", "git ls-files '*.py' | xargs wc", "git ls-files | wc"),
        *("private/bin/python -m pytest", "source private/bin/activate"),
    ],
)
def test_ordinary_work_is_not(command, folder):
    assert denied(command, folder) is None


def test_rg_passes_over_what_git_ignores_and_a_refusal_says_what_to_do(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    put(tmp_path / ".gitignore", "node_modules")
    key = put(tmp_path / "node_modules/a/x.vault", "text")
    for command in ("rg text", "git log | rg fix", "rg -g '!tests' text ."):
        assert denied(command, tmp_path) is None
    for command in ("rg -u text", "rg --no-ignore-vcs text", "rg text node_modules", "grep -r x"):
        told = denied(command, tmp_path)
        assert str(key) in told and "use the grep tool" in told
    assert "Write out its programs" in denied("$PYTHON x.py", tmp_path)


def test_an_absolute_rule_covers_the_copy_in_a_worktree(tmp_path):
    main, tree = tmp_path / "main", tmp_path / "tree"
    put(main / "private/plan.txt", "text")
    for words in ("init -q", "add -A", "commit -qm a", "worktree add -q ../tree"):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@b.invalid"]
        subprocess.run([*git, *words.split()], cwd=main, check=True)
    action = Action(tool="read_file", kind="read", paths=[str(tree / "private/plan.txt")])
    assert "denies" in refusal(action, [f"read({main}/private/**)"], tree)


@pytest.mark.parametrize(
    ("action", "rule"),
    [
        ({"kind": "read", "paths": ["tests/t.py"]}, None),
        ({"kind": "write", "paths": ["tests/t.py"]}, "edit(tests/)"),
        ({"kind": "write", "paths": ["deep"]}, "read(*.vault)"),
        ({"kind": "fetch", "url": "https://www.EVIL.example.:8443/"}, "webfetch(evil.example)"),
        ({"kind": "fetch", "url": "https://notevil.example/evil.example"}, None),
        ({"kind": "use", "source": "mcp(my.db/drop_all)"}, "mcp(my_db/drop_*)"),
        ({"kind": "use", "source": "mcp(my.db/list)"}, None),
        ({"tool": "task"}, "task(Explore)"),
        ({"tool": "remember"}, "remember"),
        ({"kind": "run", "job": "j1", "command": "git push<enter>"}, "execute(git push)"),
    ],
)
def test_other_actions(action, rule, folder):
    paths = [str(folder / one) for one in action.get("paths", ())]
    told = refusal(Action(**{"tool": "x", **action, "paths": paths}), RULES, folder, "explore")
    assert told is None if rule is None else f"rule {rule} denies" in told


@pytest.mark.parametrize("text", ["Bash(rm)", "execute()", "secret(x)", "read(\0)"])
def test_a_misspelt_rule_is_an_error(text):
    with pytest.raises(ValueError, match=r"rule|brackets|denied|NUL"):
        parse_denial(text)


@pytest.mark.thorough
def test_they_hold_in_auto_for_subagents_and_for_every_way_of_reading(reprise, model):
    folder = reprise.folder
    put(folder / "private/plan.txt", "needle-hidden\n")
    put(folder / "open.txt", "needle-open\n")
    put(folder / "private/own_plan.txt", "needle-hidden\n")
    put(folder / ".gitattributes", "own_* diff=python")  # which outranks ours
    put(folder / "AGENTS.md", "See @private/plan.txt")
    (folder / "x.vault").symlink_to("other.txt")
    put(folder / "other.txt", "needle-linked\n")
    put(folder / ".reprise/config.toml", 'deny = ["read(private/)", "read(*.vault)"]')
    for words in ("init -q", "add -A"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True, env=reprise.environment)
    model.say(
        call("grep", pattern="needle-[ho]"),
        call("glob", pattern="*.txt"),
        call("execute", command="git diff --cached -- '*pen.txt' '*lan.txt'"),
        call("read_file", path="x.vault"),
        call("task", description="Do it"),
        call("execute", command="env touch made"),
        "Refused.",
        "Done.",
    )
    assert reprise.run("--yolo", "--deny", "execute(touch)", "-p", "Go").stdout == "Done.\n"
    searched, listed, diff, linked, _ = model.requests[-1].results
    assert "needle-open" in searched and "needle-open" in diff and "private/plan" not in listed
    assert "denies" in linked and not (folder / "made").exists()
    assert "needle-hidden" not in str([one.body for one in model.requests])
    assert "read(private/)" in reprise.run("-p", "Read @private/plan.txt", status=1).stderr


@pytest.mark.thorough
async def test_a_session_that_is_open_takes_the_rules_of_whoever_joins_it(reprise, model):
    model.say("Hello.", call("execute", command="touch made"), "Refused.")
    async with terminal(reprise) as one:
        talk = await one.open(permissions="auto", auto_title=False)
        await talk.ask("Start")
        setup = one.setup(deny=["execute(touch)"])
        async with connect(one.launched.socket, one.launched.token) as other:
            await other.call(Open(how="existing", reference=talk.id, setup=setup))
            await talk.ask("Go")
    assert "rule execute(touch) denies" in model.requests[-1].results[0]
