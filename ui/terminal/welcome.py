"""What an empty conversation shows."""

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.text.figures import short_path
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.transcript.render import RenderOptions, marked


def welcome(info: SessionInfo, options: RenderOptions) -> list[Row]:
    name = [("brand", "Reprise"), ("dim", f" · {short_path(info.folder)}")]
    advice = [("dim", "/help lists the commands and keys. shift+tab changes what needs approval.")]
    return [
        [],
        *marked(("brand", "↻"), name, options.width),
        *marked(("", " "), advice, options.width),
    ]
