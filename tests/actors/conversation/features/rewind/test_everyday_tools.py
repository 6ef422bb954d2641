"""Tests and builds, which the user then runs again, neither stop an undo nor make it partial."""

import sys
import tempfile

import pytest

from reprise.actors.runtime.errors import Refused
from tests.support.repositories import repository
from tests.support.rewind_harness import RewindHarness

BUILD = "mkdir -p dist; cp f dist/out; cp f f.o"


def project(tmp_path):
    site = RewindHarness(tmp_path, in_memory=True)
    repository(site.folder)
    site.sh(r"seq 9 > f; printf 'dist\n*.o\n.env\nkept.o\n' > .gitignore; echo old > kept.o")
    site.sh("git add -f kept.o")
    return site


def left(preview):
    return [line.name for line in preview.files if line.action == "leave"]


@pytest.mark.thorough
async def test_the_first_run_of_pytest_leaves_only_its_caches(tmp_path):
    site = project(tmp_path)
    async with site.open() as chat:
        test = "echo 'def test(): pass' > test_it.py"
        plain = "TOX_ENV_DIR= PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"  # tox would move the cache
        await chat.turn(f"{test}; {plain} {sys.executable} -Bm pytest")
        done = await chat.move()
    assert (left(done), done.partial) == ([".pytest_cache/"], False)
    assert [line.name for line in done.touched] == ["test_it.py"]


async def test_a_cache_that_was_filled_under_another_name_keeps_its_name(tmp_path):
    site = project(tmp_path)
    async with site.open() as chat:
        await chat.turn("mkdir t1; touch t1/CACHEDIR.TAG; mv t1 target; touch target/app")
        done = await chat.move()
    assert (left(done), done.touched, done.partial) == (["target/"], [], False)


async def test_a_temporary_file_is_named_and_only_a_neighbour_makes_it_partial(tmp_path):
    site = project(tmp_path)
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        async with site.open() as chat:
            for path, is_partial in (f"{scratch}/log", False), (f"{site.root}/notes", True):
                await chat.turn(f"echo x > {path}")
                done = await chat.move()
                assert (left(done), done.partial) == ([path], is_partial)


@pytest.mark.parametrize("to", ["undo", "revert"])
@pytest.mark.parametrize("user", ["echo new | tee dist/out > f.o", "rm dist/out f.o"])
async def test_output_that_was_built_again_is_named_and_left(tmp_path, to, user):
    site = project(tmp_path)
    site.sh(BUILD)
    original = site.files()["f"]
    async with site.open() as chat:
        prompt = chat.prompt()
        await chat.run(f"sed -i s/1/one/ f; {BUILD}")
        site.sh(user)
        rebuilt, move = site.files(), {"entry": prompt.id} if to == "revert" else {}
        assert len((await chat.preview(to, uncertain=True, **move)).troubles) == 2
        done = await chat.move(to, **move)
        assert (left(done), done.partial) == (["dist/out", "f.o"], False)
        assert site.files() == rebuilt | {"f": original}


@pytest.mark.parametrize("name", [".env", "kept.o", "by_tool.o"])
async def test_other_ignored_files_that_changed_since_still_refuse(tmp_path, name):
    site = project(tmp_path)
    async with site.open() as chat:
        await chat.turn("echo new | tee .env kept.o")
        await chat.write("by_tool.o", b"new")
        site.sh(f"echo mine > {name}")
        with pytest.raises(Refused, match=f"^{name} changed since"):
            await chat.move()
