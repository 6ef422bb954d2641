"""What a draft will do when it is sent, and the rows under the input box that say so."""

import os
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.protocol.slash_commands import split_command
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.pasted import STAND_INS, is_shell_command, unmarked
from reprise.ui.session.mentions import Mentions, find_mentions
from reprise.ui.terminal.rows import Row


@dataclass(frozen=True)
class ParsedDraft:
    """A draft's mentions. Only typed characters count as syntax; pasted ones are text."""

    mentions: Mentions
    literal: bool = False  # it begins like a command, but is a message


def parse_draft(marked: str, folder: Path) -> ParsedDraft:
    if is_shell_command(marked):
        return ParsedDraft(Mentions())
    is_command = split_command(unmarked(marked)) is not None
    literal = marked.startswith(("!", STAND_INS["!"])) or (is_command and marked[0] != "/")
    return ParsedDraft(find_mentions(marked, folder), literal)


def rows(shown: str, folder: Path) -> list[Row]:
    parsed = parse_draft(shown, folder)
    found: list[Row] = []
    mentions = parsed.mentions
    if mentions.files:
        names = ", ".join(one_line(os.path.basename(path), 40) for path in mentions.files)
        found.append([("input.hint", "  attached: "), ("input.token", names)])
    if mentions.missing:
        found.append([("warning", f"  {mentions.problem}")])
    if parsed.literal and shown[:1] in STAND_INS.values():
        found.append(_retype(unmarked(shown[0]), "run it"))
    elif STAND_INS["@"] in shown:
        if_typed = parse_draft(shown.replace(STAND_INS["@"], "@"), folder).mentions
        if set(if_typed.files) - set(mentions.files):
            found.append(_retype("@", "attach the file"))
    return found


def _retype(sign: str, purpose: str) -> Row:
    return [("input.hint", f"  a pasted {sign} is text; type the {sign} yourself to {purpose}")]
