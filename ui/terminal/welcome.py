"""What an empty conversation shows."""

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.text.figures import short_path
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.transcript.look import Look, marked


def welcome(info: SessionInfo, look: Look) -> list[Row]:
    name = [("brand", "Reprise"), ("dim", f" · {short_path(info.folder)}")]
    advice = [("dim", "/help lists the commands and keys. shift+tab changes what needs approval.")]
    return [[], *marked(("brand", "↻"), name, look.width), *marked(("", " "), advice, look.width)]
