"""The lines, diffs and lists of names that a preview shows."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from reprise.actors.conversation.features.rewind.steps import MoveSteps
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import OUTSIDE, FileChange, FileState, OmissionReason
from reprise.actors.protocol.job import JobInfo
from reprise.actors.protocol.rewind import FileLine
from reprise.actors.runtime.files import is_within
from reprise.actors.secrets.diffs import DiffReader
from reprise.actors.secrets.mask import Mask
from reprise.actors.text.encodings import decode
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.tools import diffs

_MAX_COMPARED_BYTES = 2 * 1024 * 1024
_MAX_SHOWN_CHARS = 2_000_000
_LANDING_RECORD = re.compile(r"\.git/(.*/)?reprise/[^/]+/(landed-[\d.]+)?$")
_OMITTED: dict[OmissionReason, str] = {
    "outside": "outside the workspace",
    "removed_outside": "removed outside the workspace",
    "generated": "dependencies and caches are not saved",
    "over_budget": "too large, or there was no room to save it",
    "unreadable": "it could not be read",
    "special": "a pipe, socket or device",
}


class Effect(NamedTuple):
    """A line of a preview, and the change of contents that it stands for, if any."""

    line: FileLine
    change: FileChange | None = None

    @property
    def version(self) -> str:
        return blob_key(self.change.model_dump_json().encode())[:16] if self.change else ""


def name_of(root: str, path: str) -> str:
    """From the workspace, or the whole path if it is outside."""
    return clean(path.removeprefix(root.rstrip("/") + "/"))


def uncertainty_note(doubt: str) -> str:
    return f"uncertain: it changed while {doubt}" if doubt else ""


def effect_of(
    root: str, change: FileChange, why: str = "", trouble: Literal["conflict"] | None = None
) -> Effect:
    kinds = {change.before.kind, change.after.kind}
    action: Literal["restore", "create", "remove"] = "restore"
    if "absent" in kinds:
        action = "remove" if change.after.kind == "absent" else "create"
    name = name_of(root, change.path) + ("/" if kinds <= {"folder", "absent"} else "")
    return Effect(FileLine(name=name, action=action, trouble=trouble, why=why), change)


def rename_effect(root: str, source: str, path: str, kind: str = "") -> Effect:
    old, new = (name_of(root, one) + ("/" if kind == "folder" else "") for one in (source, path))
    return Effect(FileLine(name=new, action="restore", source=old))


def omitted_lines(root: str, steps: MoveSteps) -> Iterator[FileLine]:
    for path, reason in steps.omissions.items():
        name = name_of(root, path) + ("/" if reason == "generated" else "")
        is_temporary = reason in OUTSIDE and _is_temporary(root, path)
        why = "a temporary file" if is_temporary else _OMITTED[reason]
        disposable = is_temporary or reason == "generated"
        yield FileLine(name=name, action="leave", group="unsaved", why=why, disposable=disposable)
    for path in steps.rebuilt:
        name, why = name_of(root, path), "ignored, and changed again since"
        yield FileLine(name=name, action="leave", group="unsaved", why=why, disposable=True)


def _is_temporary(root: str, path: str) -> bool:
    """A workspace that is itself in /tmp has neighbours there, which are not."""
    top = re.match(r"(/var|/private)?/tmp/[^/]+", path)
    is_lock = os.path.dirname(path).endswith("/.cargo") and "-cache" in os.path.basename(path)
    return is_lock or (top is not None and not is_within(root, top[0]))


def is_landing_record(line: FileLine) -> bool:
    """Whether it is Reprise's own note of a landing, which is saved and undone with its files."""
    return _LANDING_RECORD.search(line.name) is not None


def completed(
    root: str, planned: Iterable[FileLine], steps: MoveSteps, others: Iterable[str]
) -> list[FileLine]:
    """With what is left out of the plan, and with what is in the way first."""
    doubted = {name_of(root, path) for path in steps.uncertain - steps.skipped.keys()}
    lines = [
        line.model_copy(update={"group": "uncertain"}) if line.name.rstrip("/") in doubted else line
        for line in planned
        if line.trouble or not is_landing_record(line)
    ]
    for path, doubt in steps.skipped.items():
        name, why = name_of(root, path), uncertainty_note(doubt)
        lines.append(FileLine(name=name, action="leave", group="uncertain", why=why))
    lines += omitted_lines(root, steps)
    lines += (FileLine(name=name_of(root, one), action="leave", group="other") for one in others)
    return sorted(lines, key=lambda one: (not one.trouble, one.name))


def masked(lines: Sequence[FileLine], mask: Mask) -> list[FileLine]:
    """What only one diff shows to be a secret, such as an old key, is masked in the others too."""
    for line in lines:
        mask.add(DiffReader().read(line.diff))
    return [
        one.model_copy(update={"diff": mask.text(one.diff)}) if one.diff else one for one in lines
    ]


def with_diffs(effects: Iterable[Effect], blobs: Mapping[str, bytes]) -> list[FileLine]:
    shown, room = [], _MAX_SHOWN_CHARS
    for effect in effects:
        (line, change), diff = effect, ""
        if change and not line.name.endswith("/"):
            diff = _diff(line.name, change, blobs, has_room=room > 0)
        shown.append(
            line.model_copy(update={"diff": diff, "version": effect.version}) if diff else line
        )
        room -= len(diff)
    return shown


def _diff(name: str, change: FileChange, blobs: Mapping[str, bytes], *, has_room: bool) -> str:
    old, new, name = change.before, change.after, name.replace("\n", "\\n")
    header = diffs.header(name, old.kind != "absent", new.kind != "absent")
    is_chmod = old.kind == new.kind and old.mode != new.mode
    note = f"\\ The mode changes from {old.mode:03o} to {new.mode:03o}\n" if is_chmod else ""
    if old.blob and (old.kind, old.blob) == (new.kind, new.blob):
        return header + note
    if not has_room:
        return f"{header}\\ Too many diffs to show or count\n"
    try:
        texts = [_text(state, blobs) for state in (old, new)]
    except ValueError as why:
        return f"{header}\\ {why}\n{note}"
    if texts[0] == texts[1]:
        return f"{header}\\ The text is the same, but its encoding differs\n{note}"
    return clean(diffs.unified(name, *texts)) + note


def _text(state: FileState, blobs: Mapping[str, bytes]) -> str | None:
    if state.kind in ("absent", "folder"):
        return None if state.kind == "absent" else "(a folder)\n"
    if state.blob is None or state.blob not in blobs:
        raise ValueError("No copy of it is kept")
    data = blobs[state.blob]
    if state.kind == "link":
        return f"(a link to {os.fsdecode(data)})\n"
    if len(data) > _MAX_COMPARED_BYTES or (decoded := decode(data)) is None:
        raise ValueError("A binary or very large file")
    return decoded


def job_caveats(running: Iterable[JobInfo], abandoned: Sequence[JobInfo]) -> Iterator[str]:
    """An abandoned subagent's own jobs end with it."""
    records = {job.record for job in abandoned}
    going_on = [job for job in running if records.isdisjoint((job.record, job.owner))]
    for text, jobs in (
        ("stopped along with the turn that started it", abandoned),
        ("still running, and free to change files", going_on),
    ):
        if jobs:
            yield f"{text}: {name_list(f'{job.id} ({one_line(job.label, 40)})' for job in jobs)}"


def name_list(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
