"""A command in a worktree finds the worktree's code, however the user's shell finds the main's."""

import pytest

from reprise.actors.worktrees.environment import in_worktree, with_main_venv


@pytest.fixture
def main(tmp_path):
    main = tmp_path.resolve() / "my app.js"
    for checkout in (main, top_of(main), top_of(main, "other")):
        for name in ("bin", "src/thing", "flat"):
            (checkout / name).mkdir(parents=True)
    return main


def top_of(main, name="fix"):
    return main.with_name(f"{main.name}.worktrees") / name


def test_a_search_path_moves_only_to_what_the_worktree_has(main):
    top, link = top_of(main), main.with_name("link")
    link.symlink_to(main)
    given = {
        "PATH": f"{main}/bin:{main}/.venv/bin:/nowhere/bin::bin:{main}-copy/bin",
        "PYTHONPATH": f"{link}/src",
        "VIRTUAL_ENV": f"{main}/.venv",
        "OUTPUT": f"{main}/bin",
    }
    path = given["PATH"].replace(f"{main}/bin", f"{top}/bin")
    assert in_worktree(given, top) == given | {"PATH": path, "PYTHONPATH": f"{top}/src"}
    (top / ".venv/bin").mkdir(parents=True)  # as a set-up command would
    moved = in_worktree(given, top)
    assert moved["VIRTUAL_ENV"] == f"{top}/.venv" and f":{top}/.venv/bin:" in moved["PATH"]


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("_thing.pth", "{main}/src", "/src"),
        ("easy-install.pth", "import sys\n/elsewhere\n{main}\n", ""),
        ("thing.pth", "{main}.worktrees/other/src\n", "/src"),
        ("__editable___thing_1_finder.py", "MAPPING = {{'flat': '{main}/flat'}}", ""),
        ("_editable_impl_thing.py", "map_module('thing', '{main}/src/thing/__init__.py')", "/src"),
        ("thing.pth", "{main}/build\n{main}-copy/src\n", None),
        ("thing.py", "HOME = '{main}/flat'", None),
    ],
)
@pytest.mark.parametrize("prefix", ["active", "my app.js/.venv", ".local", "pyenv/versions/3.12"])
def test_an_editable_install_is_imported_from_the_worktree(main, prefix, name, text, wanted):
    home, top = main.parent, top_of(main)
    packages = home / prefix / "lib/python3.12/site-packages"
    packages.mkdir(parents=True)
    (packages / name).write_text(text.format(main=main))
    given = {"HOME": str(home), "PATH": f"{home}/active/bin:{home}/pyenv/shims"}
    added = {} if wanted is None else {"PYTHONPATH": f"{top}{wanted}"}
    assert in_worktree(given, top) == given | added


def test_a_check_uses_the_main_checkouts_venv_unless_the_worktree_has_one(main):
    top, command = (
        top_of(main),
        ". ./.venv/bin/activate && .venv/bin/pytest a/.venv/bin/x venv/bin/y",
    )
    (main / ".venv").mkdir()
    (main / ".venv/pyvenv.cfg").touch()
    wanted = f". '{main}/.venv'/bin/activate && '{main}/.venv'/bin/pytest a/.venv/bin/x venv/bin/y"
    assert with_main_venv(command, top) == wanted
    (top / ".venv").mkdir()
    assert with_main_venv(command, top) == command
