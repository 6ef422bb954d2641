import subprocess

import pytest

from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.sandbox.bounds import find_bounds
from reprise.actors.sandbox.losses import final_loss
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Sandbox


@pytest.fixture(scope="module")
def loss(tmp_path_factory):
    root = tmp_path_factory.mktemp("losses").resolve()
    work = root / "work"
    subprocess.run(["git", "init", "-q", work], check=True)
    for name in ("data/a b.bin", "node_modules/x/big", "src/a.py", ".git/index.lock", "../more/a"):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        with open(work / name, "wb") as file:
            file.truncate(MAX_JOURNALED_BYTES + 1 if "b" in name else 1)
    (work / "many").mkdir()
    for name in "123":
        with open(work / "many" / name, "wb") as file:
            file.truncate(MAX_JOURNALED_BYTES)
    (work / ".gitignore").write_text("data\nmany\n")
    (work / "link").symlink_to("data")
    sandbox = Sandbox(writable=[str(root / "more")])
    bounds = find_bounds(sandbox, Home(root / "home"), work, root / "temporary")
    return lambda command: final_loss(command, work, bounds)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("rm -rf data", "data/a b.bin, a file over 20 MB"),
        ("cd data && rm *.bin", "over 20 MB"),
        ("for n in 1; do X=1 /bin/rm -r link/; done", "over 20 MB"),
        ("# it's large\necho > 'data/a b.bin'", "over 20 MB"),
        ("cp src/a.py 'data/a b.bin'", "over 20 MB"),
        ("find . -name '*.bin' -delete", "over 20 MB"),
        ("bash -c 'git clean -fdxq'", "over 20 MB"),
        ("rm -r many", "over 50 MB in many"),
        ("rm -rf .git", "git's own data"),
        ("rm ../more/a", "outside the workspace"),
        ("git -C src stash clear", "stashed work"),
        ("git push origin main --force", "rewrites a remote"),
    ],
)
def test_a_loss_that_undo_cannot_restore_is_named(loss, command, named):
    assert named in loss(command)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf src node_modules link missing .git/index.lock",
        "find . -name '*.pyc' -delete",
        "git clean -fd; git clean -nx; git reset --hard; git push -u origin main",
        "mv data other; echo >> 'data/a b.bin'",
        "git commit -m 'rm -rf data; git stash clear'",
        "cat > notes <<'END'\nrm -rf data\nEND\nls",
        "echo 'open",
    ],
)
def test_other_commands_lose_nothing(loss, command):
    assert loss(command) is None
