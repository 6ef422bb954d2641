import pytest

from reprise.ui.common.mentions import attachments, mention
from reprise.ui.terminal.editor import files
from reprise.ui.terminal.editor.files import FileFinder, walk


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("see @a.py, (@a.py) and @a.py:12", ["a.py"]),
        ('@"my shot.png" or @my\\ shot.png', ["my shot.png"]),
        ("看@a.py。", ["a.py"]),
        (mention('say "hi"'), ['say "hi"']),
        ("@property me@a.py @a.py.bak @. @\0", []),
        ("!cat @a.py", []),
        ("what is '{}/my shot.png' here", ["my shot.png"]),
        ("{}/my\\ shot.png", ["my shot.png"]),
        ("file://{}/my%20shot.png", ["my shot.png"]),
        ("{}/a.py " + "@" + "x" * 5000, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_attachments(tmp_path, text, names):
    make(tmp_path, "a.py", "my shot.png", 'say "hi"')
    found = attachments(text.format(tmp_path), tmp_path)
    assert found == tuple(str(tmp_path / name) for name in names)


def test_ignore_files_are_honoured_from_the_repository_down(tmp_path):
    make(tmp_path, ".git/HEAD", "app/a.log", "app/keep.log", "app/out/x", "app/m.py", "app/\x1bx")
    (tmp_path / ".gitignore").write_bytes(b"\xef\xbb\xbf*.log\r\n!\r\n\\\r\n[z-a]\r\nout/\r\n")
    (tmp_path / "app/.ignore").write_text("!keep.log\n.ignore\n")
    (tmp_path / "app/loop").symlink_to(tmp_path)
    assert sorted(walk(tmp_path / "app")) == ["keep.log", "loop/", "m.py"]
    assert FileFinder().find(tmp_path, "app/out/") == ["app/out/x"]


def test_ranking(tmp_path):
    make(tmp_path, "domain.py", "src/main.py", "my/admin.py", "other", "main/z")
    found = FileFinder().find(tmp_path, "Main")
    assert found == ["main/", "src/main.py", "main/z", "domain.py", "my/admin.py"]
    assert FileFinder().find(tmp_path / "src", "../ot") == ["../other"]


def test_in_a_huge_tree_the_deepest_files_are_reached_through_their_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ENTRIES", 5)
    make(tmp_path, *"abcd", "e/f/deep.py")
    assert len(walk(tmp_path)) == 5
    assert FileFinder().find(tmp_path, "e/f/de") == ["e/f/deep.py"]
