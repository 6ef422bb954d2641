import subprocess
import sys

from reprise.ui.terminal.start import URWID_HOMES


def run(code, cwd=None):
    prelude = "import sys\nfrom reprise.actors.runtime.lean import put_off\n"
    done = subprocess.run([sys.executable, "-c", prelude + code], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def test_a_package_that_is_put_off_runs_only_when_a_name_needs_it(tmp_path):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit/__init__.py").write_text("print('ran')\nfrom .saws import Saw\nMoved = 2")
    (tmp_path / "kit/saws.py").write_text("Saw = 1")
    code = """
put_off("kit", {"Saw": "saws", "Moved": "gone"})
import kit
from kit import saws
print(kit.Saw, kit.Moved, hasattr(kit, "Missing"))
"""
    assert run(code, tmp_path) == ["ran", "1", "2", "False"]
    assert run(code.replace("kit.Moved, hasattr", "(lambda *_: 0)"), tmp_path) == ["1", "0"]


def test_the_screen_leaves_most_of_urwid_unloaded():
    code = f"""
for package, homes in {URWID_HOMES!r}.items():
    put_off(package, homes)
from reprise.ui.terminal import app, table
table.load()
print(*sys.modules)
"""
    loaded = run(code)
    assert "urwid.widget.widget" in loaded
    assert not {"urwid.widget.listbox", "asyncio"} & set(loaded)
