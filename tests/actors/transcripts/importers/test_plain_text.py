import pytest

from reprise.actors.conversation.context.projection import Projector
from reprise.actors.store import branches, catalog
from reprise.actors.transcripts.importers import plain
from tests.support.importer import Library


def sent(library, session):
    entries = branches.live(library.sql, library.info(session).tip)
    return "".join(message.text for message in Projector().project(entries).messages)


def test_all_of_it_is_kept_and_the_model_gets_its_start(tmp_path):
    text = "é" * 7996 + "LASTcut\n" + "filler line\n" * 30_000 + "needle"
    (path := tmp_path / "notes.md").write_text(text)
    library = Library()
    session = library.one(path)
    assert "".join(library.prompts(session)) == text
    assert "é" * 7996 + "LAST\n</summary>" in sent(library, session)
    assert [info.title for info, _ in catalog.newest(library.sql, None, search="needle")[0]] == [
        "notes.md"
    ]
    assert library.one(path) != session
    assert library.tally.summary() == "imported 1 session; 1 read as plain text"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_it_is_read_however_it_was_saved(tmp_path, encoding, ending):
    text = 'A café’s notes\n{"type": "user", "uuid": "only quoted", "message": {}}\n'
    (path := tmp_path / "notes").write_bytes(text.replace("\n", ending).encode(encoding))
    library = Library()
    assert library.prompts(library.one(path)) == [text]


def test_what_is_not_text_is_refused_by_its_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(plain, "MAX_BYTES", 1 << 20)
    library = Library()
    for name, data, why in [
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "it is not text"),
        ("blank.txt", b" \n", "it holds no messages"),
        ("big.txt", b"x" * (2 << 20), "a text file may be at most 1 MiB"),
        ("data.jsonl", b'{"a": 1}\n', "named .txt, it is imported as text"),
    ]:
        (tmp_path / name).write_bytes(data)
        assert why in library.refusal(tmp_path / name)
    assert library.refusal(tmp_path / "absent") == "No such file or directory"
    assert "it is a folder" in library.refusal(tmp_path)
