import subprocess

import pytest

TWINS = "def a():\n    return 1\n\ndef b():\n    return 1\n"
SECOND_CHANGED = "def a():\n    return 1\n\ndef b():\n    return 2\n"


def sections(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        (
            TWINS,
            sections("*** Update File: f\n@@ def b():\n-    return 1\n+    return 2"),
            SECOND_CHANGED,
        ),
        (
            TWINS,
            sections("*** Update File: f\n-    return 1\n+    return 2\n*** End of File"),
            SECOND_CHANGED,
        ),
        (TWINS, "--- f\n+++ f\n@@ -5,9 +5,9 @@\n-    return 1\n+    return 2\n", SECOND_CHANGED),
        (
            TWINS,
            "```diff\n--- a/f\n+++ b/f\n@@\n\n def b():\n-    return 1\n+    return 2\n```",
            SECOND_CHANGED,
        ),
        ("a  \nb\n", sections("*** Update File: f\n a\n-b\n+c"), "a  \nc\n"),
        ("a\nb", sections("*** Update File: f\n@@\n+c"), "a\nb\nc"),
        ("a\nb", sections("*** Update File: f\n a\n-b"), "a"),
        ("a\n", sections("*** Update File: f\n-a\n+b\n*** Update File: f\n-b\n+c"), "c\n"),
        ("a\n", sections("*** Delete File: f\n*** Add File: f\n+b"), "b\n"),
        ("a\u2028b\nc\n", sections("*** Update File: f\r\n a\u2028b\r\n-c\r\n+d"), "a\u2028b\nd\n"),
        ("-- a\n", "--- f\n+++ f\n@@ -1 +1 @@\n--- a\n+++ b\n", "++ b\n"),
    ],
    ids=range(11),
)
async def test_a_patch_is_applied(bench, before, patch, after):
    path = bench.put("f", before)
    await bench.run("read_file", path="f")
    await bench.run("apply_patch", patch=patch)
    assert path.read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("*** Update File: f\n-def c():\n+x", "Hunk 1 does not fit f. The closest text"),
        ("*** Update File: f\n@@ def z():\n+x", "'def z():', was not found"),
        ("*** Update File: f\n-def b():\n@@\n-def a():", "Give hunks in the file's order"),
        ("*** Update File: f\ndef a():", "Line 5 of the patch must begin with a space, + or -"),
        ("*** Update File: f\n def a():", "changes nothing in f"),
        ("*** Update File: f\n*** Move to: new", "cannot move to new, which exists"),
        ("*** Add File: f\n+x", "f exists already"),
        ("*** Delete File: gone", "gone does not exist"),
    ],
)
async def test_one_bad_part_stops_all_of_it(bench, body, message):
    bench.put("f", TWINS)
    before = bench.tree()
    patch = sections(f"*** Add File: new\n+x\n{body}")
    assert message in await bench.error("apply_patch", patch=patch)
    assert (bench.tree(), bench.changes) == (before, [])


async def test_what_is_not_a_whole_patch_is_refused(bench):
    assert "names no file" in await bench.error("apply_patch", patch="hello")
    assert "cut short" in await bench.error(
        "apply_patch", patch="*** Begin Patch\n*** Add File: a\n+"
    )


async def test_a_diff_from_git_gives_the_tree_that_git_had(bench):
    def git(*arguments):
        environment = {"PATH": bench.environment["PATH"], "HOME": str(bench.root)}
        command = ["git", f"--git-dir={bench.root}/git", "--work-tree=.", *arguments]
        return subprocess.check_output(command, cwd=bench.folder, env=environment, text=True)

    for name in ("edited", "gone", "moved", "script", "né e"):
        bench.put(name, f"{name}\n" * 9)
    git("init")
    git("add", "-A")
    start = git("write-tree").strip()
    bench.put("edited", "edited\n" * 8 + "unended")
    bench.put("né e", "né e\n" * 9 + "more\n")
    bench.put("sub/new", "new\n")
    bench.put("empty")
    (bench.folder / "gone").unlink()
    (bench.folder / "moved").rename(bench.folder / "sub/there")
    (bench.folder / "script").chmod(0o755)
    git("add", "-A")
    wanted, patch = git("write-tree"), git("diff", "--cached", "-M", start)
    git("read-tree", "--reset", "-u", start)
    await bench.run("apply_patch", patch=patch)
    git("add", "-A")
    assert git("write-tree") == wanted
