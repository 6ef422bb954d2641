"""Where a phone finds the relay and the page's code."""

import re
from typing import Annotated

from pydantic import AfterValidator

from reprise.actors.settings.section import Section

# A browser encrypts only on a page that it got over TLS or from its own machine.
_ORIGIN = r"(https://([\w.-]+|\[[\da-f:]+\])|http://(127\.0\.0\.1|localhost))(:\d{1,5})?"


def _secure(address: str) -> str:
    if not address:
        return address
    if not re.fullmatch(_ORIGIN + r"(/[\w./~%-]*)?", address, re.ASCII):
        raise ValueError("it must be https://HOST, with at most a port and a path")
    return address if address.endswith(".html") else address.rstrip("/") + "/"


class Remote(Section):
    relay: Annotated[str, AfterValidator(_secure)] = ""
    page: Annotated[str, AfterValidator(_secure)] = ""  # by default, the relay serves it
