import io
import os

import pytest
from PIL import Image

from reprise.actors.protocol.content import Attachment, UserMessage
from reprise.actors.protocol.context import Clearing
from tests.support.script import call, calls

REPLACEMENTS = [
    ("write_file", {"path": "f", "content": "new\n"}),
    ("write_file", {"path": "link", "content": "new\n"}),
    ("apply_patch", {"patch": "*** Delete File: f\n*** Add File: f\n+new"}),
    ("apply_patch", {"patch": "*** Delete File: f\n*** Update File: other\n*** Move to: f"}),
]
DELETIONS = [
    ("delete", {"path": "d/f"}),
    ("delete", {"path": "d"}),
    ("apply_patch", {"patch": "*** Delete File: d/f"}),
]


def revise_result(bench, **fields):
    body = bench.entries.pop().body
    return bench.log(body.model_copy(update=fields))


async def overwrite(bench, content="new\n"):
    await bench.run("write_file", path="f", content=content)
    assert (bench.folder / "f").read_text() == content


async def refusal(bench, content="new\n"):
    before = bench.tree()
    error = await bench.error("write_file", path="f", content=content)
    assert bench.tree() == before
    return error


@pytest.mark.parametrize(("tool", "arguments"), REPLACEMENTS)
async def test_a_file_is_replaced_only_as_it_was_read(bench, tool, arguments):
    path = bench.put("f", "one\n")
    bench.put("other", "new\n")
    (bench.folder / "link").symlink_to("f")
    assert "f exists, and you have not read it" in await bench.error(tool, **arguments)
    await bench.run("read_file", path="f")
    path.write_text("one\nmine\n")
    for _ in range(2):  # to insist is not to have read
        assert (await bench.error(tool, **arguments)).endswith("@@ -1,1 +1,2 @@\n one\n+mine")
    assert path.read_text() == "one\nmine\n"
    await bench.run("read_file", path="link")
    await bench.run(tool, **arguments)
    assert path.read_text() == "new\n"


@pytest.mark.parametrize(("tool", "arguments"), DELETIONS)
async def test_a_file_that_changed_since_it_was_read_is_not_deleted(bench, tool, arguments):
    path = bench.put("d/f", "one\ntwo\n")
    await bench.run("read_file", path="d/f")
    path.write_text("one\n2\n")
    error = await bench.error(tool, **arguments)
    assert "so it was not deleted" in error and error.endswith("-two\n+2") and path.exists()
    await bench.run("read_file", path="d/f", limit=1)
    await bench.run("edit_file", path="d/f", old_string="one", new_string="1")
    await bench.run(tool, **arguments)
    assert not path.exists()


async def test_the_diff_of_a_credential_file_in_a_folder_is_judged_as_reading_it(bench):
    path = bench.put("d/.env", "A=1\n")
    await bench.run("read_file", path="d/.env")
    path.write_text("A=2\n")
    action = (await bench.plan("delete", path="d")).action
    assert action.kind == "read" and str(path) in action.paths


async def test_what_others_added_may_be_kept_without_another_read(bench):
    path = bench.put("f", "x\na\ny\n")
    await bench.run("read_file", path="f")
    path.write_text("x\na\na\ny\n")
    assert "+a" in await refusal(bench, "z\na\ny\n")
    await overwrite(bench, "x\na\na\nz\n")


@pytest.mark.parametrize("theirs", ["a\n", "b\na\n"])
async def test_what_others_removed_or_moved_is_not_put_back(bench, theirs):
    await overwrite(bench, "a\nb\n")
    bench.put("f", theirs)
    assert "has changed since you last saw it" in await refusal(bench, "a\nb\nc\n")


async def test_pages_add_up_within_one_version(bench):
    path = bench.put("f", "1\n2\n3\n4\n5\n")
    await bench.run("read_file", path="f", offset=2, limit=2)
    assert "lines of f in full: 1, 4-5." in await refusal(bench)
    path.write_text("1\n2\n3\n4\n")
    await bench.run("read_file", path="f", offset=4)
    await bench.run("read_file", path="f", limit=1)
    assert "in full: 2-3." in await refusal(bench)
    await bench.run("edit_file", path="f", old_string="1\n", new_string="0\n1\n")
    assert "in full: 3-4." in await refusal(bench)
    await bench.run("read_file", path="f", offset=3, limit=2)
    await overwrite(bench)


async def test_a_line_that_was_cut_is_unseen_even_after_an_edit_in_it(bench):
    bench.put("f", f"short\nstart{'x' * 3000}\n")
    await bench.run("read_file", path="f")
    await bench.run("edit_file", path="f", old_string="start", new_string="begin")
    assert "in full: 2." in await refusal(bench)
    await bench.run("read_file", path="f", offset=2, limit=1)
    await overwrite(bench)


@pytest.mark.parametrize("saved", ["1\ta\n2\tKEY=[redacted]", "1\ta\n[… left out …]\n=value"])
async def test_only_the_result_as_it_was_saved_counts(bench, saved):
    bench.put("f", "a\nKEY=value\n")
    await bench.run("read_file", path="f")
    revise_result(bench, text=saved)
    assert "in full: 2." in await refusal(bench)


async def test_a_result_that_is_no_longer_sent_does_not_count(bench):
    bench.put("f", "a\n")
    await bench.run("read_file", path="f")
    bench.log(Clearing(kept_chars={bench.entries[-1].id: 0}))
    assert "you have not read it" in await refusal(bench)


async def test_a_read_that_was_saved_without_a_version_counts(bench):
    path = bench.put("f", "a\nb\n")
    await bench.run("read_file", path="./f")
    revise_result(bench, views=())
    path.write_text("a\nB\n")
    assert (await refusal(bench)).endswith("-b\n+B")
    path.write_text("a\nb\n")
    await overwrite(bench)


async def test_its_own_changes_need_no_read(bench):
    await bench.run("write_file", path="g", content="a\nb\n")
    await bench.run("edit_file", path="g", old_string="a", new_string="1\n2")
    await bench.run("apply_patch", patch="*** Update File: g\n*** Move to: f\n-b\n+3")
    await overwrite(bench, "again\n")
    await overwrite(bench, "")


async def test_an_exact_edit_goes_through_but_does_not_vouch_for_the_rest(bench):
    path = bench.put("f", "a\nb\n")
    await bench.run("edit_file", path="f", old_string="a", new_string="A")
    assert "you have not read it" in await refusal(bench)
    await bench.run("read_file", path="f")
    path.write_text("A\nb\nmine\n")
    await bench.run("edit_file", path="f", old_string="b", new_string="B")
    assert "+mine" in await refusal(bench, "A\nB\n")


async def test_nothing_is_refused_where_nothing_is_lost(bench):
    bench.put("f", "")
    await overwrite(bench, "a\n")
    bench.entries.clear()
    await overwrite(bench, "a\nb\n")
    os.utime(bench.put("f", "a\r\nb\r\n"), (0, 0))
    await overwrite(bench)


async def test_an_attachment_counts_as_a_read(bench):
    path = bench.put("f", "a\nb\nmine\n")
    bench.log(UserMessage(text="see", attachments=(Attachment(name="f", text="a\nb\n"),)))
    assert (await refusal(bench)).endswith("+mine")
    path.write_text("a\nb\n")
    await bench.run("edit_file", path="f", old_string="a", new_string="A")
    await overwrite(bench)


async def test_a_binary_file_is_replaced_only_if_it_was_shown(bench):
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    bench.put("f", picture.getvalue())
    assert "binary or very large file that you have not seen" in await refusal(bench)
    await bench.run("read_file", path="f")
    await overwrite(bench)


@pytest.mark.thorough
@pytest.mark.long
def test_what_was_seen_follows_the_branch_across_restarts(reprise, model):
    def turn(*replies, flags=("-c",), prompt="go"):
        model.say(*replies, "Done.")
        reprise.run("-p", *flags, "--permissions", "auto", prompt)
        return model.requests[-1].results

    def write(name, content="new\n"):
        return "write_file", {"path": name, "content": content}

    files = {name: reprise.folder / name for name in ("a", "b", "c", "d", "e")}
    for path in files.values():
        path.write_text(f"one\n{path.name}\n")
    *_, early, attached, printed = turn(
        call("execute", command="cat d"),
        calls(("read_file", {"path": "a"}), write("a"), write("b"), write("d", "two\n")),
        flags=(),
        prompt="see @b",
    )
    assert "in this same answer" in early and (attached, printed) == ("Wrote b.", "Wrote d.")

    files["b"].write_text("new\nmine\n")
    *_, known, stale = turn(calls(write("a"), write("b", "other\n")))
    assert known == "Wrote a." and stale.endswith(" new\n+mine")
    assert files["b"].read_text() == "new\nmine\n"

    turn(call("read_file", path="c"))
    reprise.run("sessions", "undo", reprise.sessions()[0]["id"], "--yes")
    assert "you have not read it" in turn(calls(write("c")))[-1]

    # A subagent and its parent each know only what they were shown themselves.
    results = turn(
        call("read_file", path="e"),
        call("task", description="change e"),
        calls(write("e")),
        call("edit_file", path="e", old_string="one", new_string="one\nsubagent"),
        "Changed.",
        calls(write("e")),
    )
    assert "+subagent" in results[-1] and "not read it" in model.requests[-3].results[0]
    assert files["e"].read_text() == "one\nsubagent\ne\n"


@pytest.mark.thorough
@pytest.mark.long
def test_a_summary_does_not_hide_that_a_file_changed_since_it_was_read(reprise, model):
    for name in "ab":
        (reprise.folder / name).write_text("scratch\n" * 300)
    model.say(calls(*[("read_file", {"path": name}) for name in "ab"]), "Both can go.")
    reprise.run("-p", "look")
    for _ in range(2):
        model.say("Yes. " * 3000)
        reprise.run("-p", "-c", "sure?")
        reprise.run("-p", "-c", "/compact")
    (reprise.folder / "a").write_text("my only copy\n")
    model.say(calls(*[("delete", {"path": name}) for name in "ab"]), "Done.")
    reprise.run("-p", "-c", "--yolo", "delete them")
    assert len(reprise.entries("compaction")) == 2
    refused, deleted = model.requests[-1].results[-2:]  # after the reads that were carried
    assert refused.startswith("a has changed since you last saw it, so it was not deleted.")
    assert deleted == "Deleted b."
    assert (reprise.folder / "a").read_text() == "my only copy\n"


@pytest.mark.thorough
@pytest.mark.parametrize("summarised", [False, True])
@pytest.mark.long(but=["False"])
def test_a_file_that_changed_since_it_was_attached_or_printed_is_not_deleted(
    reprise, model, summarised
):
    changed = ["attached", "range", "printed", "sub/one.txt", "sub/two.txt", "headed"]
    kept = ["same", "same_printed"]
    (reprise.folder / "sub").mkdir()
    for name in changed + kept:
        (reprise.folder / name).write_text(f"scratch\n{name}\n")
    commands = ["cat printed same_printed", "head -1 headed; false"]
    commands += ["cd sub && cat o*.txt", "cat two.txt"]  # the folder carries over
    model.say(calls(*[("execute", {"command": one}) for one in commands]), "All can go.")
    reprise.run("-p", "--yolo", "see @attached @range:1 @same")
    if summarised:
        model.say("Yes. " * 3000)
        reprise.run("-p", "-c", "sure?")
        reprise.run("-p", "-c", "/compact")
        assert reprise.entries("compaction")
    for name in changed:
        (reprise.folder / name).write_text("my only copy\n")
    model.say(calls(*[("delete", {"path": name}) for name in changed + kept]), "Done.")
    reprise.run("-p", "-c", "--yolo", "delete them")
    assert [name for name in changed + kept if (reprise.folder / name).exists()] == changed
    assert all("has changed since" in one for one in model.requests[-1].results[-8:-2])
