"""Changed files with the bytes of both sides, and those that the journal has."""

from dataclasses import dataclass, field

from reprise.actors.conversation.features.rewind import disk, preview_text
from reprise.actors.conversation.features.rewind.preview_text import Effect
from reprise.actors.conversation.features.rewind.restorer import read_blobs
from reprise.actors.conversation.features.rewind.steps import steps_of
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.files import FileChange, blobs_in
from reprise.actors.protocol.rewind import ReadRoute


@dataclass
class Changes:
    effects: list[Effect] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    base: str = ""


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
    for history in steps.paths:
        change = FileChange(path=history.path, before=history.steps[0][0], after=history.wanted)
        if change.before != change.after:
            why = preview_text.uncertainty_note(history.doubt)
            effects.append(preview_text.effect_of(root, change, why))
    effects = [one for one in effects if not preview_text.is_landing_record(one.line)]
    blobs = await read_blobs(services, blobs_in(one.change for one in effects if one.change))
    omitted = preview_text.omitted_lines(root, steps)
    effects += (Effect(line) for line in omitted if not line.disposable)
    return Changes(effects, blobs, steps.caveats)
