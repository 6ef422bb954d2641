"""Attachments whose name hides what they are, because a symbolic link is on the way."""

import os
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.line_ranges import split_range
from reprise.actors.text.safe_text import clean


@dataclass(frozen=True)
class RiskyLink:
    """A link that is attached only after the user has seen where it leads."""

    target: str  # the real path, with the name's range of lines
    warning: str


def risky_link(name: str, folder: Path) -> RiskyLink | None:
    """A link that leaves the workspace, or that ends at a credential file."""
    root = Path(os.path.realpath(folder))
    lines = None
    if not os.path.lexists(root / os.path.expanduser(name)):
        name, lines = split_range(name)
    given = root / os.path.expanduser(name)
    named, real = Path(os.path.abspath(given)), Path(os.path.realpath(given))
    if real == named:
        return None
    # The workspace may itself be named through a link.
    start = next((one for one in named.parents[::-1] if Path(os.path.realpath(one)) == root), None)
    if is_credential(real) and (start is not None or not is_credential(named)):
        risk = "may hold credentials"
    elif start is not None and not real.is_relative_to(root):
        risk = "is outside the workspace"
    else:
        return None
    shown = named.relative_to(start) if start else named
    return RiskyLink(f"{real}{lines or ''}", clean(f"{shown} is a link to {real}, which {risk}"))
