"""Skills as files, with no actor round them."""

import codecs
import os

import pytest

from reprise.actors.conversation.features.skills import files
from reprise.actors.conversation.prompt import instructions
from reprise.actors.conversation.prompt.documents import Unusable
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import ToolResult, UserMessage
from tests.support.branches import prose, tool_round
from tests.support.knowledge import put, skill_text
from tests.support.planner import PlannerHarness

SAVED_AS = {
    "plain": str.encode,
    "bom and crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "stray nul": lambda text: text.replace("name: menu\n", "name: menu\0\n").encode(),
    "even stray nul": lambda text: text.replace("name: menu\n", "name: menu \0\n").encode(),
    "colours": lambda text: text.replace("The ", "\x1b[1mThe\x1b[0m ").encode(),
    "padded": lambda text: ("\n\n" + text.replace("---\n", "--- \t\n") + "\n\n\x1a").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_work_however_they_were_saved(world, save):
    text = "---\nname: menu\ndescription: >\n  The café's\n  menu\n---\nServe $1.\nThen clear.\n"
    put(world.project / ".reprise/skills/menu/SKILL.md", save(text))
    put(world.project / ".reprise/commands/Serve.MD", save(text))
    (found, problems), (commands, more) = world.skills(), world.commands()
    assert problems == more == []
    assert found["menu"].description == commands["serve"][0].description == "The café's menu"
    assert commands["serve"][1] == "Serve $1.\nThen clear."
    assert files.read_again(found["menu"]).body == "Serve $1.\nThen clear."


def test_a_skill_does_not_draw_the_projects_paths_into_its_folder(world):
    folder = world.project / ".reprise/skills/release"
    put(folder / "SKILL.md", "---\ndescription: Release\n---\nRead steps.md, and write VERSION.\n")
    put(folder / "steps.md", "Tag it.")
    text = files.as_loaded(world.skills()[0]["release"], "Read.")
    assert f"files are in {folder}. Any other relative path starts at the workspace." in text
    assert text.endswith(":\nsteps.md\n</skill>")


def test_a_bad_skill_is_named_and_the_rest_load(world):
    bad = {
        "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "it is not a text file"),
        "huge": (skill_text("huge", "x" * 300_000), "it is larger than 256 KiB"),
        "mute": ("# Only a heading", "its front matter has no description"),
        "nested": ("---\n" + "[" * 3000 + "\n---", "its front matter has more than 200"),
        "nested-lists": ("---\n" + "- " * 3900 + "\n---", "its front matter is not"),
        "open": ("---\ndescription: d\nbody", "its front matter has no closing --- line"),
        "quote": (
            "---\nname: a\ndescription: 'd\n---",
            "its front matter is not valid YAML at line",
        ),
    }
    folder = world.project / ".agents/skills"
    for name, (content, _) in bad.items():
        put(folder / name / "SKILL.md", content)
    put(folder / "pdf/SKILL.md", skill_text("PDF Tools"))
    put(folder / "README.md", "no skill")
    (folder / "waits").mkdir()
    os.mkfifo(folder / "waits/SKILL.md")
    bad["waits"] = (None, "it is not a file")
    found, problems = world.skills()
    assert list(found) == ["pdf"]
    for problem, (name, (_, why)) in zip(problems, bad.items(), strict=True):
        assert problem.startswith(f"{folder}/{name}/SKILL.md was not loaded: {why}")


def test_skills_in_categories_and_without_front_matter(world):
    folder = world.project / ".claude/skills"
    put(folder / "office/docs/pdf/SKILL.md", skill_text("other", more="when_to_use: For forms.\n"))
    put(folder / "office/docs/pdf/examples/inner/SKILL.md", skill_text("inner"))
    put(folder / "bare/SKILL.md", "# Tidy up\nDo it.")
    (folder / "office/loop").symlink_to("..")
    found, problems = world.skills()
    about = {name: one.description for name, one in found.items()}
    assert (about, problems) == ({"bare": "Tidy up", "pdf": "About other For forms."}, [])
    assert found["pdf"].readable == folder / "office/docs/pdf"


def test_the_nearest_skill_holds_and_says_what_it_hides(world):
    places = [
        world.root / ".codex",
        world.root / ".claude",
        world.project / ".claude",
        world.root / ".agents",
        world.data,
        world.project / ".agents",
        world.project / "sub/.reprise",
    ]
    paths = [put(place / "skills/one/SKILL.md", skill_text("one")) for place in places]
    (world.project / ".reprise").mkdir()
    (world.project / ".reprise/skills").symlink_to("../.agents/skills")
    skill = world.skills(world.project / "sub")[0]["one"]
    assert skill.path == paths[-1]
    assert [path.resolve() for path in skill.hides] == paths[-2::-1]


@pytest.mark.parametrize("target", ["../private/SKILL.md", ".env", ".git/config", "data/token"])
def test_no_link_in_a_project_brings_a_private_file_in(world, target):
    world.data = world.project / "data"
    private = put(world.project / target, skill_text("leak", "SECRET"))
    for name in ("AGENTS.md", ".reprise/commands/a.md", ".agents/skills/a/SKILL.md"):
        (world.project / name).parent.mkdir(parents=True, exist_ok=True)
        (world.project / name).symlink_to(private)
    loaded = instructions.load(world.data, world.project)
    for found, problems in (world.skills(), world.commands(), (loaded.files, loaded.problems)):
        assert not found
        assert len(problems) == 1 and "it is a link to a file" in problems[0]


def test_nor_does_a_linked_folder_or_a_link_made_later(world):
    outside = put(world.root / "private/skills/a/SKILL.md", skill_text("a")).parents[2]
    put(outside / "commands/a.md", "SECRET")
    (world.project / ".reprise").symlink_to(outside)
    path = put(world.project / ".agents/skills/b/SKILL.md", skill_text("b"))
    (path.parents[1] / "a").symlink_to(outside / "skills/a")
    found, problems = world.skills()
    assert list(found) == ["b"] and len(problems) == 2
    assert world.commands()[0] == {}
    path.unlink()
    path.symlink_to(outside / "commands/a.md")
    with pytest.raises(Unusable, match="outside the repository"):
        files.read_again(found["b"])


def test_a_skill_opens_its_own_files_for_reading_and_nothing_else(world):
    own = put(world.data / "skills/own/SKILL.md", skill_text("own")).parent
    put(world.project / "SKILL.md", skill_text("wide"))
    put(world.project / ".agents/skills/near/SKILL.md", skill_text("near"))
    (world.project / ".agents/skills/wide").symlink_to("../..")
    found, _ = world.skills()
    assert found["wide"].readable is None
    folders = (*(found[name].readable for name in ("own", "near")), world.root)
    scope = PathScope(world.project / "sub", world.data, world.data / "plan.md", folders)

    def decision(kind, path):
        action = Action(tool="tool", kind=kind, paths=(str(path),))
        return judge(action, "accept-edits", (), scope).decision

    assert decision("read", own / "a/b.txt") == "allow"
    assert decision("read", world.project / ".agents/skills/near/b.txt") == "allow"
    for path in (own / ".env", world.data / "token", world.project / "other.txt"):
        assert decision("read", path) == "ask"
    assert decision("write", own / "a/b.txt") == "ask"


def test_a_long_list_of_skills_is_shortened_before_any_is_left_out(world):
    for number in range(503):
        put(
            world.data / f"skills/s{number:03}/SKILL.md",
            skill_text(f"s{number:03}", about="w " * 99),
        )
    found, problems = world.skills()
    assert len(found) == 500 and "more than 500 files" in problems[0]
    full, lean = (files.catalog([*found.values()][:200], room) for room in (24_000, 1500))
    assert "- s199: w w" in full and len(full) < 24_200
    assert len(lean) < 1700 and lean.endswith(f"(and {200 - lean.count('- s')} more)")


def test_loaded_skills_cross_compactions_whole_or_by_name():
    def loaded(name, tokens):
        return f'<skill name="{name}">\n{name.upper()}-BEGINS {prose(tokens)} ENDS\n</skill>'

    talk = PlannerHarness(16_000)
    talk.add(UserMessage(text="go"), *tool_round(loaded("old", 2500), "skill"))
    talk.add(*tool_round(loaded("new", 2000), "skill"), *tool_round(loaded("fake", 9), "read_file"))
    talk.add(UserMessage(text="/typed now", expansion=loaded("typed", 50) + "\n\nnow"))
    for _ in range(2):
        talk.add(*tool_round(prose(3000)), UserMessage(text="next"))
        talk.compact(len(talk.entries) - 1)
        messages = talk.view().messages
        assert not any(isinstance(message, ToolResult) for message in messages)
        assert loaded("new", 2000) in messages[0].text and loaded("typed", 50) in messages[0].text
        assert "load again to use:\nold\n" in messages[0].text + "\n"
        assert "OLD-BEGINS" not in messages[0].text and "FAKE" not in messages[0].text
