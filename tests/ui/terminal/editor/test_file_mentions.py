import pytest

from reprise.actors.text.pasted import unmarked
from reprise.ui.session import file_finder as files
from reprise.ui.session.file_finder import FileFinder, walk
from reprise.ui.session.mentions import as_draft, find_mentions, mention


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("see @a.py, (@a.py) and @a.py's", ["a.py"]),
        ("@a.py#L1-2, @a.py:760-766: @a.py#L3-L4", ["a.py:1-2", "a.py:760-766", "a.py:3-4"]),
        ('@a.py:12:5 and @"my shot.png"#L7.', ["a.py:12", "my shot.png:7"]),
        ("看@a.py的代码和@说明.md的内容", ["a.py", "说明.md"]),
        ("@a.py:1-2を見て、@app/を", ["a.py:1-2", "app"]),
        ("is @app/ or @app, or @notes:1 new?", ["app", "notes:1"]),
        ("is it ({0}/my shot.png)? No:{0}/b.png.", ["my shot.png", "b.png"]),
        ("这张{}/b.png是什么", ["b.png"]),
        ("https://example.com{0}/b.png {0}/b.png.bak", []),
        ('@"my shot.png" or @my\\ shot.png', ["my shot.png"]),
        ("看@a.py。", ["a.py"]),
        (mention('say "hi"'), ['say "hi"']),
        ("@property me@a.py @a.py.bak @. @\0", []),
        ("what is '{}/my shot.png' here", ["my shot.png"]),
        ("{}/my\\ shot.png", ["my shot.png"]),
        ("file://{}/my%20shot.png", ["my shot.png"]),
        ("{}/a.py " + "@" + "x" * 5000, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_attachments(tmp_path, text, names):
    make(tmp_path, "a.py", "my shot.png", 'say "hi"', "说明.md", "app/m.py", "b.png", "notes:1")
    text = text.format(tmp_path)
    found = find_mentions(text, tmp_path).files
    assert found == tuple(str(tmp_path / name) for name in names)
    handed_back = as_draft(text, found, tmp_path)
    assert (unmarked(handed_back), find_mentions(handed_back, tmp_path).files) == (text, found)


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("fix @nope.py, and @app/gone.", ("nope.py", "app/gone")),
        ("看@nope.ts:3-4的代码 @app/新.py", ("nope.ts", "app/新.py")),
        ("@./build @docs/", ("./build", "docs/")),
        ('@property @pytest.mark.slow @app.route("/x.html") @types/node @alice', ()),
        ("me@example.com 张三@example.com git@host:a/b.py react@18.2 @ @@ -1,2 +1,2 @@", ()),
    ],
)
def test_only_a_name_that_looks_like_a_path_is_reported_missing(tmp_path, text, missing):
    make(tmp_path, "app/m.py")
    found = find_mentions(text, tmp_path)
    assert (found.files, found.missing) == ((), missing)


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
