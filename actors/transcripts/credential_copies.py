"""Which saved copies are of credential files. No bundle holds those."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from reprise.actors.protocol.files import Rename, Step, blobs_in
from reprise.actors.settings.credentials import is_credential

_MOST_NAMES = 1000  # renames into each other's folders give a file endless names


def credential_copies(steps: Iterable[Step]) -> dict[str, str]:
    """By blob, a credential file's path. A file counts if a rename or a hard link ever gave it, or
    a folder above it, such a name."""
    copies: dict[str, set[str]] = defaultdict(set)
    aliases: dict[str, set[str]] = defaultdict(set)
    for step in steps:
        copies[step.path].update(blobs_in([step]))
        others = (step.source,) if isinstance(step, Rename) else (step.before_link, step.after_link)
        for other in filter(None, others):
            aliases[step.path].add(other)
            aliases[other].add(step.path)
    found: dict[str, str] = {}
    for path, blobs in copies.items():
        if blobs and (name := next(filter(is_credential, _names(path, aliases)), None)):
            found |= dict.fromkeys(blobs, name)
    return found


def _names(path: str, aliases: Mapping[str, set[str]]) -> Iterator[str]:
    names, seen = [path], {path}
    for name in names:  # which grows
        yield name
        folder = name
        while folder and len(seen) < _MOST_NAMES:
            new = {other + name[len(folder) :] for other in aliases.get(folder, ())} - seen
            seen |= new
            names += new
            folder = folder.rpartition("/")[0]
