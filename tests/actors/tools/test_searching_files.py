import os
import re
import shutil
import subprocess

import psutil
import pytest

from reprise.actors.tools import grep


@pytest.fixture(params=["rg", "scanner"])
def either(request, bench):
    if request.param == "scanner":
        bench.environment["PATH"] = ""
    elif not shutil.which("rg"):
        pytest.skip("rg is not installed")
    return bench


async def test_text_is_found_however_it_was_saved(either):
    encodings = ["cp1252", "utf-16", "utf-16-be", "utf-8", "utf-8-sig"]
    for encoding in encodings:
        either.put(encoding, "café\r\nother\r\n".encode(encoding))
    either.put("with-cr", "x\rcafé\r")
    either.put("binary", "café\n".encode() + b"\0\1\xff" * 3)
    expected = [*(f"{name}:1:café" for name in encodings), "with-cr:2:café"]
    assert (await either.text("grep", pattern="^café$")).split("\n") == expected


async def test_options(either):
    either.put("a.py", "one\nTwo (x)\nthree\nfour\n--version\n")
    either.put("-", "two\ntwo\n")
    either.put("src/b.ts", "two" + "é" * 3000)
    for arguments, expected in [
        ({"pattern": "--version"}, "a.py:5:--version"),
        (
            {"pattern": "o (x", "literal": True, "context": 1},
            "a.py-1-one\na.py:2:Two (x)\na.py-3-three",
        ),
        ({"pattern": "TWO", "ignore_case": True, "files_only": True}, "-\na.py\nsrc/b.ts"),
        ({"pattern": "two", "glob": "*.{ts,js}"}, f"src/b.ts:1:two{'é' * 297} […]"),
        ({"pattern": "two", "glob": "!src/**"}, "-:1:two\n-:2:two"),
        ({"pattern": "(?<=f)[[:alpha:]]+", "path": "a.py"}, "a.py:4:four"),
        ({"pattern": "^$"}, "No matches."),
    ]:
        assert await either.text("grep", **arguments) == expected
    assert "not a regular expression" in await either.error("grep", pattern="(")


async def test_results_are_bounded(either):
    either.put("f", "x\n" * 5000)
    rows = (await either.text("grep", pattern="x")).split("\n")
    assert rows[-2:] == ["f:300:x", "[There are more. Narrow the pattern, the path or the glob.]"]


async def test_a_folder_search_gives_no_secrets_away(bench):
    bench.environment["REPRISE_HOME"] = str(bench.folder / "data")
    for name in (".env", ".env.example", "deploy/id_rsa", "data/config.toml", "../outside"):
        bench.put(name, "KEY=1")
    (bench.folder / "link").symlink_to("../outside")
    assert await bench.text("grep", pattern="KEY") == (
        ".env.example:1:KEY=1\n[2 credential files not searched: .env, deploy/id_rsa]"
    )
    plan = await bench.plan("grep", pattern="KEY", path=".env")
    assert plan.action.paths == (str(bench.folder / ".env"),)
    assert (await plan.run()).text == ".env:1:KEY=1"


async def test_a_pattern_that_never_ends_is_stopped(bench, monkeypatch):
    monkeypatch.setattr(grep, "MAX_SECONDS", 1)
    bench.environment["PATH"] = ""
    bench.put("f", "a" * 100 + "!")
    before = set(psutil.Process().children())
    assert "Stopped after 1 s" in await bench.text("grep", pattern="(a+)+$")
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    "rules",
    [
        "*.log\n!keep.log\nbuild/\n/top.py\n",
        "*\n!*/\n!*.py\n",
        "src/**/\n",
        "\ufeffsrc/*\r\n!src/deep\r\n",
        "**/deep/**\n!**/c.py\n[\nbad\\\n",
        "build\n!build/out.py\n!src\n*.py\n!src/\n",
        "src/**/*.py\nbuild/**\n!build/out.py\n",
    ],
)
async def test_ignore_files_are_read_as_git_reads_them(bench, rules):
    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(bench.root)}
        return subprocess.check_output(["git", *arguments], cwd=bench.folder, env=environment)

    git("init", "-q")
    names = "a.log keep.log top.py build/out.py src/top.py src/b.log src/build src/deep/c.py local"
    for name in names.split():
        bench.put(name)
    bench.put(".gitignore", rules)
    bench.put("src/.gitignore", "!b.log\n")
    bench.put(".git/info/exclude", "local\n")
    kept = git("ls-files", "--others", "--exclude-standard").decode().split()
    assert sorted((await bench.text("glob", pattern="*")).split("\n")) == kept
    below = await bench.text("glob", pattern="*", path="src")
    assert sorted(re.findall("src/.*", below)) == [one for one in kept if one.startswith("src/")]


async def test_glob(bench):
    for name in ("a.py", "src/b.py", "src/x/c.ts", "vendor/d.py", "app/[id]/e.py"):
        bench.put(name)
    bench.put(".gitignore", "vendor/\n".encode("utf-16"))
    for pattern, expected in [
        ("*.py", "a.py\napp/[id]/e.py\nsrc/b.py"),
        ("./*.py", "a.py"),
        ("src/*", "src/b.py"),
        ("src/**/*.{py,ts}", "src/b.py\nsrc/x/c.ts"),
        ("app/[id]/*", "app/[id]/e.py"),
        ("vendor/*.py", "vendor/d.py"),
        ("*.rs", "No file matches."),
    ]:
        assert await bench.text("glob", pattern=pattern) == expected
    assert (await bench.plan("glob", pattern="../*")).action.paths == (str(bench.root),)
    assert "more than 256 patterns" in await bench.error("glob", pattern="{a,b}" * 30)


async def test_what_could_not_be_read_is_named(bench, monkeypatch):
    """Root can read anything, so the refusals are staged."""
    bench.put("closed/f", "word")
    bench.put("locked", "word")
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scandir(path.replace("/closed", "/gone")))
    monkeypatch.setattr(os, "access", lambda path, _: not str(path).endswith("locked"))
    said = await bench.text("grep", pattern="word")
    assert said == "No matches.\n[2 unreadable paths not searched: closed/, locked]"
    said = await bench.text("glob", pattern="f")
    assert said == "No file matches.\n[1 unreadable path not searched: closed/]"
    assert await bench.error("grep", pattern="word", path="locked") == "locked: Permission denied."
    monkeypatch.undo()
