"""The HTTP headers that a user adds to a server's requests. No error here shows a value."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from reprise.actors.runtime.errors import Refused

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_FRAMING = ("content-length", "transfer-encoding")
_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|signature|credential|jwt", re.I)
_SECRET_SHAPE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{20,}")


def check_names(headers: dict[str, str]) -> dict[str, str]:
    """The same headers, with their names in lower case. Raises `ValueError`."""
    for name in headers:
        if not _NAME.fullmatch(name):
            raise ValueError("a header's name may hold only letters, digits and dashes")
        if name.lower() in _FRAMING:
            raise ValueError(f"the header {name} is set by Reprise")
    return {name.lower(): value for name, value in headers.items()}


Headers = Annotated[dict[str, str], AfterValidator(check_names)]


def from_settings(headers: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """Return the headers with each `${VARIABLE}` filled in. Raises `Refused`."""
    for name, value in headers.items():
        for variable in _VARIABLE.findall(value):
            if not environment.get(variable):
                raise Refused("usage", f"the header {name} needs {variable}, which is not set")
    return {
        name: _checked(name, _VARIABLE.sub(lambda found: environment[found[1]], value))
        for name, value in headers.items()
    }


def from_variable(variable: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The variable holds one `Name: value` on each line. Raises `Refused`."""
    lines = [line.partition(":") for line in environment.get(variable, "").split("\n")]
    try:
        if any(name.strip() and not colon for name, colon, _ in lines):
            raise ValueError("each line must have the form Name: value")
        headers = check_names({name.strip(): value for name, colon, value in lines if colon})
    except ValueError as error:
        raise Refused("usage", f"{variable}: {error}") from None
    return {name: _checked(name, value) for name, value in headers.items()}


def variables_in(headers: Mapping[str, str]) -> set[str]:
    return {variable for value in headers.values() for variable in _VARIABLE.findall(value)}


def secrets_in(headers: Mapping[str, str]) -> set[str]:
    """The values that are credentials by their name or look, each also without its scheme.
    A label such as a team's name is left out, since masking it would garble ordinary text."""
    values = [
        value
        for name, value in headers.items()
        if _SECRET_NAME.search(name)
        or (name != "anthropic-beta" and _SECRET_SHAPE.fullmatch(value.rpartition(" ")[2]))
    ]
    return {form for value in values for form in (value, value.rpartition(" ")[2]) if form}


def _checked(name: str, value: str) -> str:
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise Refused("usage", f"the header {name} may hold only printable ASCII characters")
    return value
