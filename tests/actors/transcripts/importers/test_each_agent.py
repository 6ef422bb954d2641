"""What is particular to each agent's records."""

import base64
import json
import random

import pytest

from reprise.actors.store import branches
from tests.support import other_agents
from tests.support.importer import Library
from tests.support.other_agents import Turn, Use, branch_of, write_lines
from tests.support.pictures import png, png_in_base64

TASK = Use("Task", {"prompt": "look around"}, "found it")
LOOK = [Turn("look around", ((Use("ls", {}, "a.py"),),), "found it")]


def imported(path, records):
    library = Library()
    return library, library.one(write_lines(path, records))


def chain(*records):
    """Claude Code's records, each the child of the one before unless it says otherwise."""
    for number, (kind, content, *more) in enumerate(records):
        links = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None}
        message = {"content": content, "id": more[0].get("id") if more else None}
        yield {"type": kind, "sessionId": "s", "message": message, **links, **dict(*more)}


def use(id):
    return [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}}]


def result(id, content, **more):
    return [{"type": "tool_result", "tool_use_id": id, "content": content, **more}]


def test_claude_keeps_only_what_was_typed_as_the_users_words(tmp_path):
    queued = {"attachment": {"type": "queued_command", "prompt": "also this"}}
    refusal = "The user doesn't want to proceed with this tool use."
    library, session = imported(
        tmp_path / "s",
        chain(
            ("user", "Caveat: these were local commands", {"isMeta": True}),
            ("user", "<command-name>/review</command-name>\n<command-args>a.py</command-args>"),
            ("user", "<local-command-stdout>noise</local-command-stdout>"),
            ("user", "<bash-input>pwd</bash-input>"),
            ("user", "<bash-stdout>/x</bash-stdout><bash-stderr></bash-stderr>"),
            ("user", [{"type": "text", "text": "<ide_selection>x</ide_selection>\nfix it"}]),
            ("assistant", use("a"), {"id": "m"}),
            ("user", result("a", "one")),
            ("attachment", None, queued),
            ("assistant", use("b"), {"id": "m"}),
            ("user", result("b", refusal, is_error=True)),
            ("user", "[Request interrupted by user for tool use]"),
            ("assistant", "API Error: 500", {"isApiErrorMessage": True}),
        ),
    )
    bodies = library.bodies(session)
    assert [(one.text, one.steering) for one in bodies if one.type == "user"] == [
        ("/review a.py", False),
        ("fix it", False),
        ("also this", True),
    ]
    [ran], [answer] = (library.bodies(session, kind) for kind in ("shell_run", "assistant"))
    assert (ran.command, ran.output, len(answer.calls)) == ("pwd", "/x", 2)
    assert [one.status for one in library.bodies(session, "tool_result")] == ["ok", "denied"]
    assert [one.outcome for one in library.bodies(session, "halt")] == ["interrupted", "failed"]


@pytest.mark.parametrize(("name", "words"), [("/clear", ""), ("/model", "opus")])
def test_claudes_title_is_its_first_request(tmp_path, name, words):
    command = f"<command-name>{name}</command-name><command-args>{words}</command-args>"
    records = chain(("user", command), ("user", "Fix it"), ("assistant", "Done"), ("user", "More"))
    state = {"type": "pr-link", "sessionId": "s", "prNumber": 1}
    library, session = imported(tmp_path / "s", [*records, state])
    assert (library.info(session).title, library.tally.skipped) == ("Fix it", {})


def test_claude_tells_answers_apart_though_they_share_an_id(tmp_path):
    said = [("assistant", use("a"), {"id": "m"}), ("user", result("a", "one"))]
    records = chain(("user", "go"), *said, ("assistant", "done", {"id": "m"}))
    library, session = imported(tmp_path / "s", records)
    assert library.said(session)[-2:] == [("result", "Bash", "one"), ("assistant", "done")]


def test_claude_goes_by_links_and_survives_broken_ones(tmp_path):
    turns = [Turn(f"prompt {n}", answer=f"answer {n}") for n in range(5)]
    records = list(other_agents.claude(turns))
    shuffled = random.Random(1).sample(records * 2, 2 * len(records))
    library, session = imported(tmp_path / "shuffled", shuffled)
    assert library.said(session) == branch_of(turns)
    records[0]["parentUuid"] = records[3]["uuid"]
    library, session = imported(tmp_path / "cycle", records)
    assert library.said(session) == branch_of(turns)
    records[0]["parentUuid"], records[6]["parentUuid"] = None, "nowhere"
    library, session = imported(tmp_path / "dangling", records)
    assert library.said(session) == branch_of(turns)


def test_claude_ends_at_its_leaf_unless_it_went_on(tmp_path):
    records = list(other_agents.claude([Turn("one"), Turn("two", abandoned=True), Turn("three")]))
    leaf = {"type": "last-prompt", "leafUuid": records[3]["uuid"]}
    titles = [
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "Its"},
    ]
    library, session = imported(tmp_path / "back", [*records, leaf, *titles])
    assert library.said(session) == branch_of([Turn("one"), Turn("two")])
    assert (library.info(session).title, library.info(session).named) == ("Mine", True)
    library, session = imported(tmp_path / "on", [*records[:4], leaf, *records[4:]])
    assert library.said(session) == branch_of([Turn("one"), Turn("three")])


def test_claudes_subagents_are_kept_wherever_it_put_them(user):
    def aside(name):
        records = other_agents.claude(LOOK, session=name)
        return [one | {"isSidechain": True, "sessionId": "s1"} for one in records]

    main = list(other_agents.claude([Turn("delegate", ((TASK,),) * 3)]))
    results = [one for one in main if "tool_result" in json.dumps(one)]
    results[1]["toolUseResult"], results[2]["toolUseResult"] = {"agentId": "b"}, {"agentId": "c"}
    folder = user / ".claude/projects/-gone"
    write_lines(folder / "s1.jsonl", [*main[:2], *aside("inline"), *main[2:]])
    write_lines(folder / "agent-b.jsonl", aside("b"))
    write_lines(folder / "s1/subagents/agent-c.jsonl", aside("c"))
    write_lines(folder / "s1/subagents/agent-unfinished.jsonl", aside("d"))
    library = Library()
    [receipt] = library.take(tool="claude")
    records = {one.record for one in library.bodies(receipt.session, "tool_result")}
    assert [library.said(record) for record in records] == [branch_of(LOOK)] * 3
    assert library.said(receipt.session) == branch_of([Turn("delegate", ((TASK,),) * 3)])
    assert (library.counts()["records"], len(library.listed())) == (4, 1)
    assert library.said(library.one(folder / "agent-b.jsonl")) == branch_of(LOOK)


def test_images_are_made_fit_to_send_or_only_named(tmp_path):
    def image(data):
        return {"type": "image", "source": {"type": "base64", "data": data}}

    broken = base64.b64encode(b"not an image").decode()
    library, session = imported(
        tmp_path / "s",
        chain(
            ("user", [image(png_in_base64()), image(broken), image("%")]),
            ("assistant", use("a")),
            ("user", result("a", [image(png_in_base64(9000, 9))])),
        ),
    )
    prompt, _, seen, _ = library.bodies(session)
    assert prompt.text.count("[image could not be imported]") == 2
    assert branches.blob(library.sql, prompt.media[0].blob) == png()
    assert branches.blob(library.sql, seen.media[0].blob)[16:20] == (2000).to_bytes(4)


def test_pi_keeps_labels_notes_commands_and_what_a_compaction_spared(tmp_path):
    records = list(other_agents.pi([Turn("old"), Turn("kept", summary="So far")]))
    records[-1]["firstKeptEntryId"] = records[3]["id"]
    ran = {"role": "bashExecution", "command": "env", "output": "x", "excludeFromContext": True}
    more = [
        {"type": "label", "targetId": records[1]["id"], "label": "start"},
        {"type": "session_info", "name": "Named"},
        {"type": "branch_summary", "summary": "tried A"},
        {"type": "message", "message": ran},
        {
            "type": "message",
            "message": {"role": "assistant", "content": [], "stopReason": "aborted"},
        },
    ]
    library, session = imported(tmp_path / "s", records + more)
    live = [entry.body for entry in branches.live(library.sql, library.info(session).tip)]
    assert [one.type for one in live] == [
        "user",
        "assistant",
        "compaction",
        "note",
        "shell_run",
        "halt",
    ]
    assert (live[0].text, live[4].shared, library.info(session).title) == ("kept", False, "Named")
    first = branches.page(library.sql, library.info(session).tip)[0].id
    assert json.loads(branches.slots(library.sql, session)["labels"])["by_entry"] == {
        first: "start"
    }

    early = [{key: one[key] for key in one if key not in ("id", "parentId")} for one in records[1:]]
    early[-1] = {"type": "compaction", "summary": "So far", "firstKeptEntryIndex": 3}
    library, session = imported(tmp_path / "v1", [records[0], *early])
    assert branches.live(library.sql, library.info(session).tip)[0].body.text == "kept"


def test_codex_joins_pages_forks_subagents_and_titles(user):
    thread, page, fork, child = (f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "1234")
    spawn = Use("spawn_agent", {"message": "look"}, json.dumps({"agent_id": child}))
    one, two, three, four = Turn("one", ((spawn,),)), Turn("two"), Turn("three"), Turn("four")
    cut = len(list(other_agents.codex([one])))

    def rollout(number, name, turns, session, base=None, first=0, **meta):
        if base:
            meta["history_base"] = {"thread_id": base, "end_ordinal_exclusive": first}
        records = other_agents.codex(
            turns, session, first=first, began=other_agents.BEGAN + number * 99, **meta
        )
        return write_lines(
            user / f".codex/sessions/2023/11/1{number}/rollout-{name}.jsonl", records
        )

    rollout(1, thread, [one, two], thread)
    rollout(
        2, child, LOOK, child, source={"subagent": {"thread_spawn": {"parent_thread_id": thread}}}
    )
    rollout(3, f"{thread}_{page}", [three], thread, thread, cut)
    last = rollout(4, fork, [four], fork, page, 1000)
    write_lines(user / ".codex/session_index.jsonl", [{"id": fork, "thread_name": "The fork"}])
    library = Library()
    library.take(tool="codex")
    forked, source = library.listed()
    assert (forked.title, library.said(forked.id)) == ("The fork", branch_of([one, three, four]))
    assert library.said(source.id) == branch_of([one, three])
    assert library.prompts(source.id) == ["one", "two", "three"]
    [spawned] = library.bodies(source.id, "tool_result")
    assert library.said(spawned.record) == branch_of(LOOK)

    alone = Library()
    assert alone.said(alone.one(last.rename(user / "alone.jsonl"))) == branch_of([four])
    assert alone.tally.skipped == {"earlier file not found": 1}


def test_codex_keeps_the_turns_that_an_encrypted_summary_stood_for(tmp_path):
    failed = json.dumps({"output": "no such file", "metadata": {"exit_code": 1}})
    items = [
        {"type": "reasoning", "summary": [{"text": "Hmm"}], "encrypted_content": "secret"},
        {"type": "custom_tool_call", "name": "apply_patch", "input": "*** Begin", "call_id": "c"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": failed},
        {"type": "function_call", "name": "shell", "arguments": '{"cut', "call_id": "d"},
    ]
    records = [
        *other_agents.codex([Turn("one")]),
        {"type": "compacted", "payload": {"message": ""}},
    ]
    records += ({"type": "response_item", "payload": item} for item in items)
    library, session = imported(tmp_path / "s", records)
    assert library.said(session) == [
        *branch_of([Turn("one")]),
        ("call", "apply_patch", {"input": "*** Begin"}),
        ("result", "apply_patch", "no such file"),
        ("call", "shell", {"input": '{"cut'}),
    ]
    assert library.bodies(session, "tool_result")[0].status == "error"
    assert b'"Hmm"' in library.bundle(session) and b"secret" not in library.bundle(session)
    assert library.tally.skipped == {"compaction without a summary": 1}


def test_opencode_keeps_subagents_files_and_what_was_reverted(user):
    main = other_agents.opencode([Turn("delegate", ((TASK,),)), Turn("undone")])
    child = other_agents.opencode(LOOK, "child")
    child["info"]["parentID"] = main["info"]["id"]
    main["info"]["revert"] = {"messageID": main["messages"][-2]["info"]["id"]}
    main["messages"][1]["parts"][1]["state"]["metadata"] = {"sessionId": "ses_child", "exit": 2}
    main["messages"][0]["parts"] += [
        {"type": "text", "text": "never sent", "ignored": True},
        {"type": "file", "mime": "image/png", "url": f"data:image/png;base64,{png_in_base64()}"},
        {
            "type": "file",
            "mime": "text/plain",
            "filename": "a",
            "url": "data:text/plain;base64,aGk=",
        },
        {"type": "file", "mime": "text/plain", "url": f"file://{__file__}"},
    ]
    storage = user / ".local/share/opencode/storage"
    for export in (main, child):
        write_lines(storage / f"session/p/{export['info']['id']}.json", [export["info"]])
        for message in export["messages"]:
            id = message["info"]["id"]
            write_lines(storage / f"message/{export['info']['id']}/{id}.json", [message["info"]])
            for number, part in enumerate(message["parts"]):
                write_lines(storage / f"part/{id}/{number}.json", [part])
    early, current = Library(), Library()
    early.take(tool="opencode")
    current.take(other_agents.opencode_database(user / "copy.db", [main, child]))
    for library in (early, current):
        [info] = library.listed()
        assert library.said(info.id) == branch_of([Turn("delegate", ((TASK,),))])
        assert library.prompts(info.id) == ["delegate", "undone"]
        [prompt], [task] = (library.bodies(info.id, kind) for kind in ("user", "tool_result"))
        assert ([one.text for one in prompt.attachments], len(prompt.media)) == (["hi"], 1)
        assert (task.status, library.said(task.record)) == ("error", branch_of(LOOK))


def test_what_only_looks_like_opencodes_is_refused(tmp_path):
    library, path = Library(), other_agents.as_file("opencode", tmp_path / "export.json", LOOK)
    path.write_bytes(path.read_bytes()[:-40])
    assert library.refusal(path) == "it is an opencode export that is cut short or damaged"
    path.write_bytes(b"SQLite format 3\0" + bytes(4096))
    assert "cannot be read as opencode's database" in library.refusal(path)
