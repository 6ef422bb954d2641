from concurrent.futures import ThreadPoolExecutor

from reprise.actors.settings import input_history
from reprise.actors.settings.input_history import history_path
from reprise.ui.terminal.editor.history import PromptHistory


def test_the_last_thousand_are_kept_privately(tmp_path):
    path = tmp_path / "history"
    path.write_text("".join(f'"{n}"\n' for n in range(999)))
    mine = PromptHistory(path)
    for text in ("two\nlines\u2028解释", "last", "last", " "):
        mine.add(text)
    entries = PromptHistory(path).entries()
    assert (len(entries), entries[:2], entries[-1]) == (1000, ["last", "two\nlines\u2028解释"], "1")
    assert path.stat().st_mode & 0o777 == 0o600


def test_terminals_lose_none_of_each_others_entries_while_trimming(tmp_path, monkeypatch):
    monkeypatch.setattr(input_history, "LOCK_WAIT_S", 60)
    path = tmp_path / "history"
    path.write_text('"old"\n' * 990)

    def write(name):
        mine = PromptHistory(path)
        for number in range(25):
            mine.add(f"{name}{number}")
        return mine

    with ThreadPoolExecutor(4) as pool:
        terminals = list(pool.map(write, "abcd"))
    assert len(PromptHistory(path).entries()) == 101
    assert [one.entries()[0] for one in terminals] == ["a24", "b24", "c24", "d24"]


def test_a_damaged_file_keeps_what_can_be_read(tmp_path):
    (path := tmp_path / "history").write_bytes(b'plain \xff\r\n"\\ud800"\n\n"cut sho')
    PromptHistory(path).add("next")
    assert PromptHistory(path).entries() == ["next", '"cut sho', "�", "plain �"]


def test_an_unwritable_place_is_reported_once(tmp_path):
    mine = PromptHistory(tmp_path)
    assert "Is a directory" in mine.add("one")
    assert (mine.add("two"), mine.entries()) == (None, ["two", "one"])


def test_the_variable_moves_it(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRISE_HISTORY_PATH", str(tmp_path / "new" / "file"))
    PromptHistory(history_path(tmp_path)).add("/login sk-secret")
    assert (tmp_path / "new" / "file").read_text() == '"/login"\n'
