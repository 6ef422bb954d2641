"""Programs that write in their own ways, each traced and then undone."""

import subprocess
import sys
from pathlib import Path

import pytest

GIT = "git -c user.name=t -c user.email=t@example.invalid"
WRITER = """int main(void) { return creat("made", 0600) < 0 || unlink("a.py"); }"""
# unlink("a.py") and exit(0), by the 32-bit calls' own numbers.
OLD_WRITER = """.globl _start
_start: mov $10, %eax; mov $name, %ebx; int $0x80; mov $1, %eax; xor %ebx, %ebx; int $0x80
name: .asciz "a.py"
"""
programs, thorough = pytest.mark.programs, pytest.mark.thorough


async def traced_and_undone(site, script):
    """Returns what was there after the script, and what undo left of it."""
    (site.folder / "a.py").write_text("x  =  'old'\n")
    start = site.files()
    async with site.open() as chat:
        chat.prompt()
        assert await chat.run(script) == 0
        changed = site.files()
        assert changed != start
        await chat.move()
    assert start.items() <= site.files().items()
    return changed, {name.partition("/")[0] for name in site.files().keys() - start.keys()}


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("sed -i.bak s/old/new/ a.py; tar cf t.tar a.py; mkdir d; tar xf t.tar -C d"),
        pytest.param(f"git init -q; git add .; {GIT} commit -qm a; git mv a.py b", marks=thorough),
        pytest.param("ruff format --no-cache a.py", marks=programs),
        pytest.param("echo 'int main() {}' > m.c; gcc -c m.c; gcc m.o -o m", marks=programs),
    ],
    ids=["sed and tar", "git", "ruff", "gcc"],
)
async def test_a_program_s_changes_go_back(site, script):
    script = f"PATH={Path(sys.executable).parent}:$PATH; {script}"
    assert (await traced_and_undone(site, script))[1] == set()


@programs
@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (f"#include <fcntl.h>\n#include <unistd.h>\n{WRITER}", "-x c"),
        (OLD_WRITER, "-m32 -nostdlib -x assembler"),
    ],
    ids=["static", "32-bit"],
)
async def test_a_program_without_the_c_library_is_traced(site, source, flags):
    (site.root / "source").write_text(source)
    build = f"gcc -static {flags} source -o writer && {{ ./writer; [ $? -lt 2 ]; }}"
    if subprocess.call(build, shell=True, cwd=site.root):
        pytest.skip("such a program cannot be built and run here")
    changed, left = await traced_and_undone(site, "../writer")
    assert ("a.py" in changed, left) == (False, set())


@programs
async def test_npm_s_manifests_go_back_and_its_folder_stays(site):
    site.sh(
        """echo '{"name": "app"}' > package.json; mkdir ../package; cd ..
        echo '{"name": "lib", "version": "1.0.0"}' > package/package.json
        tar czf lib.tgz package"""
    )
    script = "HOME=$PWD/.. npm install --offline --no-audit --no-update-notifier ../lib.tgz"
    changed, left = await traced_and_undone(site, script)
    assert {"package-lock.json", "node_modules/lib/package.json"} < changed.keys()
    assert left == {"node_modules"}
