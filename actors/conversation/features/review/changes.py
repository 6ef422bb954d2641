"""Changed files with the bytes of both sides, and those that the journal has."""

from dataclasses import dataclass, field

import trio

from reprise.actors.conversation.features.rewind import disk, preview_text
from reprise.actors.conversation.features.rewind.preview_text import Effect
from reprise.actors.conversation.features.rewind.restorer import read_blobs
from reprise.actors.conversation.features.rewind.steps import steps_of
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.files import FileChange, FileState, blobs_in
from reprise.actors.protocol.rewind import ReadRoute
from reprise.actors.tools.merge import Conflict, merge
from reprise.actors.tools.states import file_snapshot


@dataclass
class Changes:
    effects: list[Effect] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    base: str = ""
    mixed: set[str] = field(default_factory=set)  # their diffs include someone else's edits


async def in_journal(services: Services, start: str, end: str | None) -> Changes:
    """What was done to files between two tips of one branch, apart from caches and the like."""
    root, end = str(services.folder), (services.journal.tip or "") if end is None else end
    await services.journal.saved()
    route = await services.call_store(ReadRoute(session=services.session, start=start, end=end))
    map_step = disk.step_mapper(root)
    steps = steps_of(
        route.back, route.forth, lambda entry, step: map_step(entry, step) or step, uncertain=True
    )
    effects = [
        preview_text.rename_effect(root, source, path)
        for path, source in steps.renames.sources.items()
    ]
    edits = {history.path: history.edits_between for history in steps.paths}
    edited = [one.steps[0][0].blob for one in steps.paths if edits[one.path]]
    edited += (state.blob for found in edits.values() for edit in found for state in edit)
    blobs = await read_blobs(services, filter(None, edited))
    mixed = set[str]()
    for history in steps.paths:
        before = history.steps[0][0]
        for edit in edits[history.path]:
            try:
                before = await trio.to_thread.run_sync(_with_edit, before, edit, blobs)
            except Conflict:
                mixed.add(history.path)
        if history.path in mixed:
            name = preview_text.name_of(root, history.path)
            steps.caveats.append(f"the diff of {name} includes an edit by someone else")
        if before != history.wanted:
            change = FileChange(path=history.path, before=before, after=history.wanted)
            why = preview_text.uncertainty_note(history.doubt)
            effects.append(preview_text.effect_of(root, change, why))
    effects = [one for one in effects if not preview_text.is_landing_record(one.line)]
    shown = blobs_in(one.change for one in effects if one.change)
    blobs |= await read_blobs(services, set(shown) - blobs.keys())
    omitted = preview_text.omitted_lines(root, steps)
    effects += (Effect(line) for line in omitted if not line.disposable)
    return Changes(effects, blobs, steps.caveats, mixed=mixed)


def _with_edit(
    old: FileState, edit: tuple[FileState, FileState], blobs: dict[str, bytes]
) -> FileState:
    """The old side of a diff with someone else's edit made to it too, so that the diff leaves the
    edit out. It blocks, and raises `Conflict`."""
    before, after = edit
    if old in edit:
        return after
    versions = (before, old, after)
    if any(one.kind != "file" or one.blob not in blobs for one in versions):
        raise Conflict
    data = merge(*(blobs[one.blob or ""] for one in versions))
    merged = file_snapshot(data, old.mode if before.mode == after.mode else after.mode).state
    blobs[merged.blob or ""] = data
    return merged
