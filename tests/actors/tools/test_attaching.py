import pytest

from reprise.actors.permissions.denied_paths import DeniedPaths
from reprise.actors.protocol.content import Upload
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.attachments import attach
from tests.support.pictures import png


@pytest.fixture
def folder(tmp_path):
    work = tmp_path.resolve() / "work"
    (work / "app").mkdir(parents=True)
    (work / "a.py").write_bytes("one\r\ntwo\x0c2\r\nthree\r\n".encode("utf-16"))
    (work / "shot.png").write_bytes(png(4, 4))
    (work / ".env").write_text("KEY=1")
    (tmp_path / "private").mkdir()
    (tmp_path / "private/diary.txt").write_text("dear diary")
    return work


@pytest.mark.parametrize(
    ("name", "attached"),
    [
        ("a.py#L1-2", ("a.py:1-2", "one\ntwo\x0c2")),
        ("a.py:3", ("a.py:3", "three")),
        ("a.py:2-99", ("a.py:2-3", "two\x0c2\nthree")),
    ],
)
def test_a_range_attaches_those_lines(folder, name, attached):
    assert [(one.name, one.text) for one in attach(folder, [name]).texts] == [attached]


def test_a_range_may_come_from_a_file_too_large_to_attach(folder):
    (folder / "big.log").write_text("".join(f"line {n}\n" for n in range(1, 300_000)))
    assert attach(folder, ["big.log:299999"]).texts[0].text == "line 299999"


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("a.py:4-5", "ends at line 3"),
        ("a.py:3-1", "is not a range"),
        ("a.py:0", "is not a range"),
        ("shot.png:1", "has no lines"),
        ("app:1-2", "app"),
        ("b.py:1-2", "b.py does not exist"),
    ],
)
def test_a_range_that_holds_nothing_is_refused(folder, name, why):
    with pytest.raises(Refused, match=why):
        attach(folder, [name])


@pytest.mark.parametrize(
    ("target", "name", "why"),
    [
        (".env", "link", r"link is a link to \S+/work/\.env, which may hold credentials"),
        (".env", "link:1", "may hold credentials"),
        ("../private/diary.txt", "link", r"private/diary\.txt, which is outside the workspace"),
        ("../private", "link/diary.txt", "outside the workspace"),
        ("../private", "link/../private/diary.txt", "outside the workspace"),
        ("../private", "../alias/link", "outside the workspace"),
    ],
)
def test_a_link_that_hides_its_file_is_refused(folder, target, name, why):
    (folder / "link").symlink_to(target)
    (folder.parent / "alias").symlink_to(folder)
    with pytest.raises(Refused, match=why):
        attach(folder, [name])


def test_files_named_for_what_they_are_and_harmless_links_are_attached(folder):
    (folder / "link").symlink_to("a.py")
    texts = attach(folder, [".env", "../private/diary.txt", "link:1"]).texts
    assert [one.text for one in texts] == ["KEY=1", "dear diary", "one"]


@pytest.mark.parametrize("name", [".env", ".env#L1:2", "app/../.env", "link"])
def test_an_editors_buffer_of_a_denied_file_is_refused(folder, name):
    (folder / "link").symlink_to(".env")
    denied_by = DeniedPaths(["read(.env)"], ["read"], folder).covering
    assert attach(folder, [], [Upload(name="a.py#L1", data=b"x")], denied_by).texts
    with pytest.raises(Refused, match=r"the rule read\(\.env\) denies"):
        attach(folder, [], [Upload(name=name, data=b"KEY=2")], denied_by)
