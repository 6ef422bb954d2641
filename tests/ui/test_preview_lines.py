from reprise.actors.protocol.rewind import FileLine, Preview
from reprise.ui.session.commands.preview_lines import file_lines, shortfall


def test_a_large_preview_is_folded_by_folder_and_what_stays_is_set_apart():
    many = [f"src/lib/{number % 50}/{number}.py" for number in range(5000)]
    caches = [f"{name}/__pycache__/" for name in "abcdef"]
    lines = [
        FileLine(name="src/lib/7/mine", action="restore", trouble="conflict", why="changed"),
        FileLine(name="/far/t\x1b[2J", action="restore", source="t"),
        FileLine(name="src/app.py", action="restore"),
        *(FileLine(name=name, action="create") for name in many),
        *(FileLine(name=name, action="leave", group="unsaved", why="cache") for name in caches),
        FileLine(name="doubtful", action="leave", group="uncertain"),
        *(FileLine(name=f"{number}", action="leave", group="other") for number in range(32)),
    ]
    preview = Preview(files=tuple(lines))
    few = ", ".join(caches[:4])
    assert file_lines(preview) == [
        "restore src/lib/7/mine  (changed)",
        "move    t → /far/t\\x1b[2J",
        "restore src/app.py",
        "create  src/lib/ (5,000 files)",
        "Cannot be taken back:",
        f"leave   {few} and 2 more  (cache)",
        "May be yours:",
        "leave   doubtful",
        "Also changed meanwhile, and left alone:",
        *(f"leave   {number}" for number in range(30)),
        "… and 2 more",
    ]
    assert len(file_lines(preview, whole=True)) == len(lines) + 3
    assert shortfall(preview) == f"not taken back: {few} and 3 more"
