"""Each way of changing a file, made by a real process under the real filter, and then undone."""

import os
import shlex
import sys

import pytest

from reprise.actors.protocol.files import FileChanges
from tests.support.rewind_harness import picture

START = "mkdir -p d/e; echo a > a; echo b > b; echo x > d/x; ln -s a to_a; ln -s $PWD/d to_d"
PRELUDE = """
import ctypes, os, struct, threading
libc = ctypes.CDLL(None, use_errno=True)
d = os.open('d', os.O_RDONLY)
"""


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", PRELUDE + code])


def recorded(chat):
    return [one.body for one in chat.journal.entries if isinstance(one.body, FileChanges)]


@pytest.mark.parametrize(
    "script",
    [
        "echo 1 > a; echo 2 >> b; echo 3 > new; rm d/x; chmod 700 d; chmod +x a; rmdir d/e",
        "echo 1 > to_a; echo 2 > to_d/x; echo 3 > to_d/e/../y; ln -s made dangling; echo >dangling",
        "exec 3<a; echo 1 > /proc/self/fd/3; exec 4<b; echo 2 > /dev/fd/4",
        "exec 1<a; echo 1 > /dev/stdout",
        "mkdir -p d/e/f/g; ln -s ../../../../a d/e/f/g/up; echo 1 > $PWD/d/e/f/g/up; "
        "echo 2 > to_d/e/f/g/n; echo 3 > d/e/f/../../x; echo 4 > /proc/self/cwd/d/e/f/n",
        "mv a b; mv d f; echo 1 > f/x; mkdir d; echo 2 > d/x; mv f/e d",
        "exec 3> d/x; mv d f; echo late >&3",
        "ln -sf b to_a; rm to_d; mkdir to_d; rm -r d; echo file > d",
        "echo 1 > \"$(printf 'caf\\351')\"; mv d \"$(printf '\\377\\n')\"",
        "for n in 1 2 3 4 5 6 7; do echo $n >> a; done; touch -d 2001-01-01 a",
        "for n in 1 2 3 4 5 6 7 8 9 10 11 12; do (echo $n > n$n; mv n$n d/) & done; wait",
        'tmp=$(mktemp -d -p ..); mkdir "$tmp/in"; echo 1 | tee "$tmp/a" "$tmp/in/y"; '
        'mv "$tmp/a" a; mv "$tmp/in" .; rmdir "$tmp"',
        "mv d ../d; echo 1 > ../d/new; mkdir -p ../d/e/f; echo 2 > ../d/e/f/g; mv ../d d",
        "mv d ../gone; mv a ../gone; rm -r ../gone",
        python("os.truncate('a', 1); libc.creat(b'b', 0o600); os.mknod('n')"),
        python("os.fchmod(os.open('a', os.O_RDONLY), 0o600); os.chmod('x', 0o700, dir_fd=d)"),
        python("os.rename('x', 'e/y', src_dir_fd=d, dst_dir_fd=d); os.symlink('y', 'z', dir_fd=d)"),
        python("os.close(os.open('x', os.O_RDONLY | os.O_TRUNC, dir_fd=d))"),
        python("libc.syscall(437, d, b'x', struct.pack('3Q', os.O_RDWR | os.O_TRUNC, 0, 0), 24)"),
        python("libc.syscall(437, d, b'/x', struct.pack('3Q', os.O_RDWR | os.O_TRUNC, 0, 16), 24)"),
        python("libc.renameat2(-100, b'a', -100, b'b', 2); libc.renameat2(-100, b'a', d, b'e', 2)"),
        python(
            "f = os.open('.', os.O_TMPFILE | os.O_WRONLY); os.write(f, b'1')\n"
            "libc.linkat(-100, b'/proc/self/fd/%d' % f, -100, b'n', 0x400); os.write(f, b'2')"
        ),
        python(
            "def write(n):\n    with open(f'd/{n % 3}', 'a') as file: file.write('1')\n"
            "for n in range(30): threading.Thread(target=write, args=(n,)).start()"
        ),
    ],
    ids=lambda script: script.rpartition("O_RDONLY)\n")[2][:50],
)
async def test_undo_and_redo_are_exact(site, script):
    site.sh(START)
    start = site.files()
    async with site.open() as chat:
        await chat.turn(script)
        changed = site.files()
        assert changed != start
        assert not (await chat.move()).caveats
        assert site.files() == start
        await chat.move("redo")
        assert site.files() == changed
    assert not list(site.home.root.glob("spools/*/*"))


async def test_calls_that_fail_or_change_nothing_leave_no_entry(site):
    site.sh(START + "; mkdir ../full; touch ../full/x; mkfifo pipe")
    code = """
for call, *names in [
    (os.rename, 'd', 'a'), (os.rename, 'd', '../full'), (os.rename, 'a', 'd'), (os.rmdir, 'd'),
    (os.rename, 'd', 'd/e/f'), (os.rename, '../full', 'd'), (os.unlink, 'd'), (os.mkdir, 'a'),
    (os.unlink, 'none'), (os.link, 'a', 'b'), (os.rename, 'none', 'a'), (os.unlink, 'a/b'),
]:
    try: call(*names)
    except OSError: continue
    raise SystemExit(1)
open('a', 'a').close(); open('t', 'w').close(); os.unlink('t')
open('../t', 'w').close(); os.unlink('../t'); os.open('pipe', os.O_RDWR)
assert libc.syscall(425, 1, bytes(120)) == -1 and ctypes.get_errno() == 38, 'io_uring'
assert libc.mkdir(ctypes.c_void_p(8), 0) == -1
"""
    async with site.open() as chat:
        assert await chat.run(python(code)) == 0
        assert recorded(chat) == []


async def test_a_write_to_a_file_with_two_names_is_taken_back_under_both(site):
    site.sh("echo 0 > a; mkdir d; ln a d/b; echo 0 > ../master; ln ../master shared")
    async with site.open() as chat:
        await chat.turn("echo 1 >> a; echo 1 >> shared")
        [caveat] = (await chat.move()).caveats
    assert caveat.startswith("shared has hard links elsewhere")
    assert {one[1] for one in site.files().values()} == {b"0\n", None}
    assert os.path.samefile(site.folder / "a", site.folder / "d/b")


@pytest.mark.parametrize("far", ["..", "/dev/shm"], ids=["one file system", "two"])
async def test_moves_across_the_edge_go_back(site, far):
    far = (site.folder / far).resolve() / f"reprise-test-{os.getpid()}"
    try:
        site.sh(f"mkdir -p {far}/set/in; cd {far}; echo only > thesis; echo 1 | tee set/a set/in/a")
        site.sh("echo old > thesis; echo leaves > out")
        start = site.files(), picture(far)
        async with site.open() as chat:
            await chat.turn(f"mv {far}/thesis {far}/set .; echo more >> thesis; mv out {far}")
            await chat.move()
        assert (site.files(), picture(far)) == start
    finally:
        site.sh(f"rm -r {far}")


@pytest.mark.parametrize("far", ["..", "/dev/shm"], ids=["one file system", "two"])
@pytest.mark.parametrize(
    "commands",
    [
        ["mv a {far}; sed -i s/a/z/ {far}/a; mv {far}/a ."],
        ["mv a {far}; echo z >> {far}/a"],
        ["mv a {far}", "echo z >> {far}/a", "mv {far}/a ."],
        ["mv d {far}; echo z >> {far}/d/x; mv {far}/d ."],
        ["mv d {far}", "rm {far}/d/x", "mv {far}/d ."],
    ],
    ids=" | ".join,
)
async def test_what_a_turn_changes_after_moving_it_out_is_not_passed_over(site, far, commands):
    far = (site.folder / far).resolve() / f"reprise-test-{os.getpid()}"
    try:
        site.sh(f"{START}; mkdir {far}")
        start = site.files()
        async with site.open() as chat:
            chat.prompt()
            for command in commands:
                await chat.run(command.format(far=far))
            chat.answer()
            changed = site.files(), picture(far)
            troubles = (await chat.preview()).troubles
            assert {one.why for one in troubles} <= {"changed while it was outside the workspace"}
            await chat.move(force=bool(troubles))
            assert (site.files(), picture(far)) == (start, {})
            await chat.move("redo")
            assert (site.files(), picture(far)) == changed
    finally:
        site.sh(f"rm -r {far}")


async def test_an_edit_to_what_a_turn_only_moved_out_comes_back_with_it(site):
    site.sh(START)
    async with site.open() as chat:
        await chat.turn("mv a ../a; echo other > ../other")
        site.sh("echo mine > ../a")
        await chat.move()
    assert (site.folder / "a").read_text() == "mine\n"


async def test_what_was_added_to_a_folder_while_it_was_out_is_named_where_it_is_now(site):
    site.sh(START)
    async with site.open() as chat:
        chat.prompt()
        for command in ("mv d ../d", "echo new > ../d/new", "mv ../d d"):
            await chat.run(command)
        assert [(one.name, one.stays) for one in (await chat.preview()).files] == [("d/new", True)]


async def test_undoing_a_move_back_in_is_whole(site):
    site.sh(f"{START}; mkdir ../out")
    async with site.open() as chat:
        await chat.turn("mv a ../out/")
        site.sh("echo mine >> ../out/a")
        await chat.turn("mv ../out/a .")
        assert not (await chat.move()).partial
    assert (site.root / "out/a").read_text() == "a\nmine\n"
