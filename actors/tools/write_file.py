"""`write_file`."""

from pydantic import Field

from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolError
from reprise.actors.tools.changes import FileDraft, plan_changes
from reprise.actors.tools.paths import ResolvedPath, to_write
from reprise.actors.tools.spellings import FILE, REMARKS, Given, Spelling, translate
from reprise.actors.tools.states import ABSENT
from reprise.actors.tools.textfile import Edit, TextFile, with_lf

_WRITE = (
    "Create a file, with any folders that it needs, or replace all of its content. Read an "
    "existing file first; it keeps its encoding, line endings and mode. For a change to part of "
    "one, use edit_file."
)


def _write_mode(given: Given) -> None:
    if given.get("mode") in ("a", "append"):
        translate(given, "mode", "append", True)


class WriteFile(Arguments):
    path: str
    content: str
    append: bool | None = Field(default=None, description="Add to its end, which needs no read")

    spelling = Spelling(
        FILE | {"content": ("contents", "file_text")}, REMARKS, {"mode": "w"}, _write_mode
    )


def _write_text(draft: FileDraft, place: ResolvedPath, content: str) -> None:
    old = draft.look(place).data
    file = TextFile.of(place.name, old) if old else None
    draft.replace(place, file.rewritten(clean(content)) if file else clean(content).encode())


def _append(draft: FileDraft, place: ResolvedPath, content: str) -> str:
    """Adds to a file that is not empty, and returns what to tell the model."""
    file, content = draft.text(place), clean(content)
    end, added = len(file.text), with_lf(content) if "\n" in file.text else content
    draft.write(place, file.edited([Edit(end, end, added)]))
    if not draft.changes:
        return f"Nothing was added to {place.name}, since content is empty."
    if file.text.endswith("\n") or with_lf(content).startswith("\n"):
        return f"Added to {place.name}."
    return f"Added to {place.name}. Its last line had no line ending, so your text continues it."


async def _write(arguments: WriteFile, context: CallContext) -> PreparedCall:
    if arguments.path.endswith("/"):
        raise ToolError(f"{arguments.path} names a folder. Give the path of a file inside it.")
    place = await to_write(arguments.path, context)

    def fill(draft: FileDraft) -> str:
        if arguments.append and (now := draft.look(place)) != ABSENT and now.data != b"":
            return _append(draft, place, arguments.content)
        _write_text(draft, place, arguments.content)
        return (
            f"Wrote {place.name}." if draft.changes else f"{place.name} has that content already."
        )

    return await plan_changes("write_file", context, [place], fill)


TOOL = Tool("write_file", _WRITE, WriteFile, _write, brief="Write a file.")
