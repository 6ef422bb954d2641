"""`apply_patch`."""

from collections.abc import Sequence
from dataclasses import replace

from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolError
from reprise.actors.tools.changes import FileDraft, plan_changes
from reprise.actors.tools.hunks import hunk_edits
from reprise.actors.tools.patch_formats import FilePatch, PatchHunk, parse_patch
from reprise.actors.tools.paths import ResolvedPath, to_write
from reprise.actors.tools.spellings import REMARKS, Spelling
from reprise.actors.tools.textfile import TextFile

_PATCH = """\
Change several files, or several places in one, at once: all of it is applied, or none. Give a \
unified diff, or:
*** Begin Patch
*** Update File: path
*** Move to: new/path (optional)
@@ a line above the change, such as its function's (optional)
 three lines of context
-removed
+added
*** Add File: path
+every line
*** Delete File: path
*** End Patch"""


class ApplyPatch(Arguments):
    patch: str

    spelling = Spelling({"patch": ("input", "patchText", "diff")}, REMARKS)


def _patched(draft: FileDraft, place: ResolvedPath, hunks: Sequence[PatchHunk]) -> bytes:
    file = draft.text(place)
    if any(hunk.near is not None for hunk in hunks) and draft.is_outdated(place):
        if not all(hunk.old or hunk.near is None for hunk in hunks):
            raise ToolError(
                f"{place.name} has changed since you last saw it, so a line number alone cannot "
                "place a hunk. Add lines of context, or read it again."
            )
        hunks = [replace(hunk, near=None) for hunk in hunks]
    return file.edited(hunk_edits(place.name, file.text, hunks))


def _draft(draft: FileDraft, patch: FilePatch, place: ResolvedPath, target: ResolvedPath) -> str:
    kind = draft.look(place).state.kind
    if patch.kind == "delete":
        if kind == "folder":
            raise ToolError(f"{place.name} is a folder. Use delete.")
        if patch.hunks and kind == "file":  # a unified diff says what it expects to delete
            left = TextFile.of(place.name, _patched(draft, place, patch.hunks))
            if left is None or left.text.strip():
                raise ToolError(f"{place.name} has more lines than the patch deletes. Read it.")
        draft.remove(place)
        return f"Deleted {place.name}"
    if patch.kind == "add":
        if kind != "absent":
            raise ToolError(f"{place.name} exists already. Update it, or use write_file.")
        added = "".join(f"{line}\n" for hunk in patch.hunks for _, line in hunk.lines)
        unended = patch.hunks and patch.hunks[-1].final_newline is False
        draft.write(place, (added.removesuffix("\n") if unended else added).encode())
    else:
        data = draft.look(place).data
        if patch.hunks or data is None or kind != "file":
            data = _patched(draft, place, patch.hunks)
        if target != place:
            if draft.look(target).state.kind != "absent":
                raise ToolError(f"{place.name} cannot move to {target.name}, which exists.")
            draft.move(place, target, data)
        else:
            draft.write(place, data)
    if patch.executable is not None:
        draft.make_executable(target, patch.executable)
    if target != place:
        return f"Moved {place.name} to {target.name}"
    return f"{'Added' if patch.kind == 'add' else 'Updated'} {place.name}"


async def _patch(arguments: ApplyPatch, context: CallContext) -> PreparedCall:
    steps = []
    for patch in parse_patch(clean(arguments.patch)):
        follow = patch.kind != "delete" and patch.move_to is None
        place = await to_write(patch.path, context, follow=follow)
        target = await to_write(patch.move_to, context) if patch.move_to else place
        steps.append((patch, place, target))

    def fill(draft: FileDraft) -> str:
        try:
            return "\n".join([_draft(draft, *step) for step in steps])
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}") from None

    places = [place for _, *both in steps for place in both]
    return await plan_changes("apply_patch", context, places, fill)


TOOL = Tool("apply_patch", _PATCH, ApplyPatch, _patch)
