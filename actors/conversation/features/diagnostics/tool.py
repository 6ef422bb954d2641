"""The `find_symbol` tool."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from reprise.actors.conversation.features.diagnostics.runner import ServerRunner
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import lsp
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import open_regular, plain_lines
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.paths import looking, missing, place_of, to_read

NAME = "find_symbol"

_DESCRIPTION = "Ask the language server where a name that a file uses is defined, or is used."
_WAIT_S = 10.0
_MAX_LOCATIONS = 100


class FindSymbol(Arguments):
    path: str
    name: str = Field(min_length=1)
    line: int | None = Field(default=None, ge=1, description="By default the first with the name")
    references: bool = Field(default=False, description="List its uses instead")


def symbol_tool(services: Services, server_for: Callable[[Path], ServerRunner | None]) -> Tool[Any]:
    async def prepare(arguments: FindSymbol, context: CallContext) -> PreparedCall:
        file = await to_read(arguments.path, context)

        async def run() -> ToolOutput:
            if not file.path.exists():
                raise missing(file)
            line, column = _position(await looking(lambda: _lines(file.path)), arguments)
            if (server := server_for(file.path)) is None:
                raise ToolError(f"No language server covers {file.name}. Use grep.")
            request = lsp.FindSymbol(
                path=str(file.path), line=line, column=column, references=arguments.references
            )
            try:
                found = await server.find(request, _WAIT_S)
            except Refused as refusal:
                raise ToolError(f"No answer: {refusal.text}. Use grep.") from None
            if not found:
                return ToolOutput(f"The language server finds nothing for it on line {line}.")
            return ToolOutput(_listing(services, found))

        return PreparedCall(file.reading(NAME), run)

    return Tool(NAME, _DESCRIPTION, FindSymbol, prepare, parallel=True)


def _lines(path: Path) -> list[str]:
    with open_regular(path) as file:
        return plain_lines(decode(file.read(lsp.MAX_FILE_BYTES)) or "")


def _position(lines: list[str], arguments: FindSymbol) -> tuple[int, int]:
    """The line and column of the name's last character, which is `load` in `config.load`."""
    pattern = re.compile(rf"(?<![\w$]){re.escape(arguments.name)}(?![\w$])")
    for number, text in enumerate(lines, 1):
        if arguments.line in (None, number) and (found := pattern.search(text)):
            return number, found.end()
    where = f"Line {arguments.line}" if arguments.line else "The file"
    raise ToolError(f"{where} does not have the name {arguments.name}.")


def _listing(services: Services, found: Sequence[lsp.Location]) -> str:
    """A server may name any file, so a line is quoted only from one that can be read unasked."""
    workspace = os.path.realpath(services.folder)

    @cache
    def lines_of(path: Path) -> list[str]:
        action = place_of(path, services.folder).reading("read_file")
        is_refused = any(feature.refusal(action) for feature in services.features)
        with suppress(OSError):
            if path.is_relative_to(workspace) and not is_credential(path) and not is_refused:
                return _lines(path)
        return []

    places = sorted({(Path(os.path.realpath(one.path)), one.line) for one in found})
    rows = []
    for path, line in places[:_MAX_LOCATIONS]:
        text = one_line("".join(lines_of(path)[line - 1 : line]), 200)
        rows.append(f"{place_of(path, services.folder).name}:{line}: {text}".removesuffix(": "))
    if len(places) > len(rows):
        rows.append(f"… and {len(places) - len(rows):,} more")
    return "\n".join(rows)
