"""The installed command and a server that reports a prompt cache."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.branches import prose
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


def long(text):
    return Reply(f"{text} {prose(3000)}", piece_chars=20_000)


def unmarked(value):
    return json.loads(json.dumps(value).replace(', "cache_control": {"type": "ephemeral"}', ""))


@pytest.mark.long(but=["anthropic"])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_summary_is_asked_for_on_the_cached_prefix(reprise, model, api):
    reprise.environment |= {"REPRISE_API": api, "REPRISE_CONTEXT_WINDOW": "40000"}
    reprise.configure("[context]\nspill_chars = 2000\nkeep_recent = 0.01")
    model.cached_tokens = 10**6
    model.say(call("execute", command="seq 100000 100999"), long("done"), "THE SUMMARY")
    reprise.run("--yolo", "-p", "go")
    reprise.run("-c", "-p", "/compact keep the API")
    step, summary = model.requests[-2:]
    key = "input" if api == "responses" else "messages"
    for name in step.body.keys() - {key, "max_tokens"}:
        assert summary.body[name] == step.body[name]
    assert unmarked(summary.body[key][: len(step.body[key])]) == unmarked(step.body[key])
    assert summary.body.get("tool_choice") == (None if api == "anthropic" else "none")
    assert "\n100500\n" not in step.text
    assert "\n100500\n" in summary.last and "keep the API" in summary.last
    assert (reprise.entries("compaction")[0]["summary"], model.asides) == ("THE SUMMARY", [])


def test_a_call_in_place_of_a_summary_is_not_run_and_only_current_files_are_carried(reprise, model):
    reprise.configure("permissions = 'auto'\n[context]\nkeep_recent = 0.01")
    model.cached_tokens, model.aside = 10**6, "THE SUMMARY"
    for name in "ab":
        (reprise.folder / name).write_text(f"text of {name}\n")
    model.say(call("read_file", path="a"), call("read_file", path="b"), long("read"))
    reprise.run("-p", "go")
    (reprise.folder / "b").write_text("the user's own\n")
    model.say(call("write_file", path="stray", content="x"))
    reprise.run("-c", "-p", "/compact")
    model.say(*(call("write_file", path=name, content="new\n") for name in "ab"), "done")
    reprise.run("-c", "-p", "replace both")
    assert "THE SUMMARY" in model.requests[-3].text
    assert model.requests[-3].results == ["1\ttext of a"]
    files = {path.name: path.read_text() for path in reprise.folder.iterdir()}
    assert files == {"a": "new\n", "b": "the user's own\n"}


def test_after_a_pause_it_trims_asks_for_the_long_cache_and_says_what_broke_it(reprise, model):
    def missed(seen):
        return Reply("ok", usage=(seen.tokens, 1, 0))

    reprise.environment |= {"REPRISE_API": "anthropic", "REPRISE_CONTEXT_WINDOW": "200000"}
    reprise.configure("[context]\nprotect_tokens = 0\nkeep_results = 0")
    model.cached_tokens = 10**6
    model.say(call("execute", command="seq 100000 102000"), "done", missed, missed)
    reprise.run("--yolo", "-p", "go")
    assert '"ttl"' not in json.dumps(model.requests[-1].body)
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database, database:
        database.execute("UPDATE entries SET at = at - 600")
    assert "Cleared 1 old result" in reprise.run("-c", "-p", "back").stderr
    assert "output cleared" in model.requests[-1].results[0]
    (reprise.folder / "AGENTS.md").write_text("Be brief.")
    reprise.run("-c", "-p", "again")
    assert model.requests[-1].body["system"][0]["cache_control"]["ttl"] == "1h"
    usage = reprise.run("-c", "-p", "/usage").stdout
    cached, total = (sum(seen.tokens for seen in model.requests[:count]) for count in (2, 4))
    assert f"{cached / total:.0%} hit rate" in usage
    assert "a pause that the cache did not outlast · 1 time" in usage
    assert "a change of instructions · 1 time" in usage
