"""`edit_file`."""

import unicodedata

from pydantic import Field

from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolError
from reprise.actors.tools.changes import FileDraft, plan_changes
from reprise.actors.tools.hints import why_not_found
from reprise.actors.tools.hunks import indent_of
from reprise.actors.tools.paths import to_write
from reprise.actors.tools.spellings import FILE, REMARKS, Given, Spelling
from reprise.actors.tools.textfile import Edit, with_lf

_EDIT = (
    "Replace exact text in a file. old_string must occur once, unless replace_all is true: include "
    "enough of the lines around it, with their indentation and without read_file's line numbers."
)


_ONE_EDIT = Spelling(
    {
        "old_string": ("oldString", "oldText", "old_text", "old_str"),
        "new_string": ("newString", "newText", "new_text", "new_str"),
        "replace_all": ("replaceAll", "allow_multiple"),
    }
)


def _only_edit(given: Given) -> None:
    match given.get("edits"):
        case [dict(edit)] if not given.keys() & (inner := _ONE_EDIT.translated(edit)).keys():
            del given["edits"]
            given.update(inner)


class EditFile(Arguments):
    path: str
    old_string: str
    new_string: str
    replace_all: bool | None = Field(default=None, description="Replace every occurrence")

    spelling = Spelling({**FILE, **_ONE_EDIT.names}, (*REMARKS, "instruction"), convert=_only_edit)


def replacements(name: str, text: str, arguments: EditFile) -> list[Edit]:
    old, new = with_lf(clean(arguments.old_string)), with_lf(clean(arguments.new_string))
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    if not old:
        if text:
            raise ToolError("old_string is empty. Give the text to replace, or use write_file.")
        return [Edit(0, 0, new)]
    starts = _matches(text, old, overlapping=not arguments.replace_all)
    for form in ("NFC", "NFD"):  # a model cannot see how the file's accents are composed
        other = unicodedata.normalize(form, old)
        if not starts and (starts := _matches(text, other, overlapping=not arguments.replace_all)):
            old, new = other, unicodedata.normalize(form, new)
    if not starts and old in text:
        line = text.count("\n", 0, text.find(old) + len(old)) + 1
        raise ToolError(
            f"old_string is not in {name}: in line {line} its last character has an accent or "
            "another mark. Include that."
        )
    if not starts:
        raise ToolError(f"old_string is not in {name}. {why_not_found(text, old)}")
    if len(starts) > 1 and not arguments.replace_all:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:10])
        raise ToolError(
            f"old_string is in {name} {len(starts):,} times (lines {lines}"
            f"{', …' if len(starts) > 10 else ''}). Add lines around it, or set replace_all."
        )
    for start in starts:
        _check_indentation(name, text, start, old, new)
    return [Edit(start, start + len(old), new) for start in starts]


def _matches(text: str, old: str, *, overlapping: bool) -> list[int]:
    """Where `old` starts. A match may not end inside a character, as `cafe` would in a `café`
    whose accent is saved apart."""
    starts, at = [], text.find(old)
    while at >= 0:
        is_whole = not _continues(old[-1], text[at + len(old) : at + len(old) + 1])
        if is_whole:
            starts.append(at)
        at = text.find(old, at + (len(old) if is_whole and not overlapping else 1))
    return starts


def _continues(last: str, following: str) -> bool:
    """Whether `following` is a mark on `last`, or the final letter of its Hangul syllable."""
    if following.isascii() or last == "\n":
        return False
    is_final_jamo = "\u1161" <= last <= "\u1175" and "\u11a8" <= following <= "\u11c2"
    return is_final_jamo or unicodedata.category(following).startswith("M")


def _check_indentation(name: str, text: str, start: int, old: str, new: str) -> None:
    """One line matches even with too little indentation. Lines that are added under it with as
    little would leave its block."""
    if "\n" in old.rstrip() or "\n" not in new.rstrip() or not old.strip():
        return
    skipped = text[text.rfind("\n", 0, start) + 1 : start]
    if not skipped.isspace():
        return
    added = new.split("\n")[1:]
    # Without any indentation in old_string, a blank line is taken to end the block on purpose.
    second = next(line for line in added if line.strip()) if indent_of(old) else added[0]
    if second.strip() and indent_of(second) < len(skipped) + indent_of(old):
        number = text.count("\n", 0, start) + 1
        line = skipped + old.partition("\n")[0]
        raise ToolError(
            f"old_string leaves out indentation that {name} has, so the added lines would be "
            f"shifted. Give both strings with all of their indentation:\n{number}\t{line[:200]}"
        )


async def _edit(arguments: EditFile, context: CallContext) -> PreparedCall:
    place = await to_write(arguments.path, context)

    def fill(draft: FileDraft) -> str:
        file = draft.text(place)
        edits = replacements(place.name, file.text, arguments)
        draft.write(place, file.edited(edits))
        where = f" in {counted(len(edits), 'place')}" if arguments.replace_all else ""
        return f"Edited {place.name}{where}."

    return await plan_changes("edit_file", context, [place], fill)


TOOL = Tool("edit_file", _EDIT, EditFile, _edit, brief="Replace some text in a file.")
