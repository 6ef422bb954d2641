"""What a draft will do when it is sent, and the rows under the input box that say so."""

import os
from pathlib import Path

from reprise.actors.text.pasted import STAND_INS, unmarked
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.input import CommandInput, Input, MessageInput, parse_input
from reprise.ui.terminal.rows import Row


def is_literal(parsed: Input) -> bool:
    """Whether it begins like a command, but is a message."""
    if not isinstance(parsed, MessageInput):
        return False
    return parsed.text.startswith("!") or isinstance(parse_input(parsed.text), CommandInput)


def rows(shown: str, folder: Path) -> list[Row]:
    parsed = parse_input(shown, folder)
    found: list[Row] = []
    mentions = parsed.mentions
    if mentions.files:
        shown_as = (one if one[0] == "@" else os.path.basename(one) for one in mentions.files)
        names = ", ".join(one_line(name, 40) for name in shown_as)
        found.append([("input.hint", "  attached: "), ("input.token", names)])
    if mentions.missing:
        found.append([("warning", f"  {mentions.problem}")])
    if is_literal(parsed) and shown[:1] in STAND_INS.values():
        found.append(_retype(unmarked(shown[0]), "run it"))
    elif STAND_INS["@"] in shown:
        if_typed = parse_input(shown.replace(STAND_INS["@"], "@"), folder).mentions
        if set(if_typed.files) - set(mentions.files):
            found.append(_retype("@", "attach the file"))
    return found


def _retype(sign: str, purpose: str) -> Row:
    return [("input.hint", f"  a pasted {sign} is text; type the {sign} yourself to {purpose}")]
