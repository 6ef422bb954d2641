"""From a line's JSON to a command."""

import difflib
from typing import Any

from pydantic import ValidationError

from reprise.actors.runtime.errors import Refused
from reprise.ui.client.commands import BY_TYPE, Command
from reprise.ui.headless.serving.wire import Unreadable, first_problem, id_of


def command_of(value: Any) -> Command:
    if isinstance(value, Unreadable):
        raise Refused("invalid", value.why)
    if not isinstance(value, dict) or not isinstance(name := value.get("type"), str):
        raise Refused("invalid", "a command is a JSON object with a `type`")
    if value.get("id") is not None and id_of(value) is None:
        raise Refused("invalid", "id: it must be a string or an integer")
    if name not in BY_TYPE:
        close = difflib.get_close_matches(name[:100], BY_TYPE, n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise Refused("invalid", f"there is no command {name[:100]!r}{hint}")
    fields = {key: field for key, field in value.items() if key not in ("id", "type")}
    try:
        return BY_TYPE[name].model_validate(fields)
    except ValidationError as error:
        raise Refused("invalid", first_problem(error)) from None
