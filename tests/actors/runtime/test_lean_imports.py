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


def test_threads_that_need_a_module_at_once_all_get_it_whole(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import sys, time\nprint('ran', hasattr(sys.modules[__name__], 'last'))\n"
        "time.sleep(0.1)\nlast = 7"
    )
    code = """
from concurrent.futures import ThreadPoolExecutor
put_off("slow")
import slow
print(*ThreadPoolExecutor(3).map(lambda _: slow.last, range(3)))
"""
    assert run(code, tmp_path) == ["ran", "False", "7", "7", "7"]


def test_dataclasses_behave_the_same_when_their_methods_are_put_off():
    code = """
from dataclasses import dataclass, replace
@dataclass(frozen=True, order=True)
class Point:
    x: int
    y: int = 0
one = Point(1)
print(one, one == Point(1), one < replace(one, y=1), len({one, Point(1)}), Point.__doc__)
for change in (lambda: setattr(one, "x", 2), lambda: delattr(one, "y")):
    try:
        change()
    except AttributeError as error:
        print(error)
"""
    lean = "from reprise.actors.runtime import lean\nlean.begin()"
    assert run(lean + code) == run(code)


def test_package_metadata_is_read_only_by_those_who_need_more_than_trios_version():
    code = """
from reprise.actors.runtime import lean
lean.begin()
import httpx, trio_websocket, reprise.actors.settings.schema as schema
schema.Settings(), trio_websocket.wrap_client_stream
from importlib.metadata import entry_points, version
loaded = "importlib.metadata._meta" in sys.modules
print(loaded, version("httpx") == httpx.__version__, bool(entry_points()))
"""
    assert run(code) == ["False", "True", "True"]


def test_a_conversation_loads_without_the_occasional_features_and_still_knows_their_messages():
    code = """
from reprise.actors.runtime.message import decode
from reprise.supervisor import template
template.preload_for_one_turn()
names = [f"{package}.{one}" for package, some in template.OCCASIONAL.items() for one in some]
print(*(name for name in names if "__getattr__" not in vars(sys.modules[name])))
print(type(decode("list_plugins", "{}")).__name__)
"""
    assert run(code) == ["ListPlugins"]
