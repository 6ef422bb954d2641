"""Finding, file by file, what earlier landings brought that their target no longer has.

The user may have rejected it, stashed it or switched to another branch. Nothing tells these apart,
so such a change lands again only on request, or when newer work cannot land without it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from reprise.actors.worktrees.checkout import Checkout, Entries, Snapshot, read_objects
from reprise.actors.worktrees.worktree import Base

_MOST_BYTES_EACH, _MOST_BYTES_IN_ALL = 2_000_000, 50_000_000


class TakenOut(NamedTuple):
    """Two entries of one file. "" stands for none."""

    base: str  # the worktree's, before it had the change
    restored: str  # the target's, with the change again unless that conflicts


def find(target: Checkout, files: Snapshot, landings: Sequence[Base]) -> dict[str, TakenOut]:
    """A file lacks a change if it is as it was before the landing, or if the change would merge
    into it once more. Where that would conflict, it lacks one whose words are mostly gone."""
    found: dict[str, TakenOut] = {}
    now, last = files.entries, landings[-1].commit
    landed = target.entries(last)
    for one in reversed(landings):
        changed = {name: old for name, old in one.replaced if now.get(name) != landed.get(name)}
        if not changed:
            continue
        earlier = one.previous or target.line("merge-base", "HEAD", f"{one.commit}^")
        commits = [target.commit(tree, earlier) for tree in (files.tree, f"{last}^{{tree}}")]
        tree, conflicts, _ = target.merge(*commits)
        before, merged = target.entries(earlier), target.entries(tree)
        moved = {old for old, new in _renames(target, last, files.tree) if new not in before}
        unclear = changed.keys() & conflicts
        rewritten = set(_rewritten(target, unclear, (before, landed, now)))
        for name, old in changed.items():
            if name in moved or before.get(name) == landed.get(name):
                continue
            entry = now.get(name, "")
            restored = entry if name in unclear else merged.get(name, "")
            lacks = restored != entry or entry == old or name in rewritten
            # An older landing decides only if the file lacks more than the newer one brought.
            if lacks and (name not in found or restored not in (entry, found[name].restored)):
                found[name] = TakenOut(before.get(name, ""), restored)
    return found


def _rewritten(target: Checkout, names: Collection[str], trees: Sequence[Entries]) -> Iterator[str]:
    """Those whose third version has less than half of the words that the second added."""
    ids = {name: [one.get(name, "").partition(" ")[2] for one in trees] for name in names}
    wanted = {one for versions in ids.values() for one in versions if one}
    texts = read_objects(target, wanted, _MOST_BYTES_EACH, _MOST_BYTES_IN_ALL) if wanted else {}
    for name, versions in ids.items():
        if all(one in texts for one in versions if one):
            first, second, third = (
                Counter(re.findall(rb"[\w\x80-\xff]+", texts.get(one, b""))) for one in versions
            )
            added = second - first
            if 2 * (added & (third - first)).total() < added.total():
                yield name


def _renames(target: Checkout, old: str, new: str) -> list[tuple[str, str]]:
    flags = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
    fields = target.names("diff-tree", *flags, old, new)
    return list(zip(fields[1::3], fields[2::3], strict=True))
