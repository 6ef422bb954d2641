"""`search_code`. The index actor does the searching."""

from pydantic import Field

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.paths import to_read
from reprise.actors.tools.spellings import REMARKS, Spelling

_DESCRIPTION = (
    "Find the code that a query is about, in an index of the workspace. Give a name, some words or "
    "a whole bug report. Hits are path:line, best first. Use grep for every use of exact text."
)
_PARTIAL = "[The index is still being built, so this answer is partial. Search again later.]"


class SearchCode(Arguments):
    query: str = Field(min_length=1)

    spelling = Spelling({}, REMARKS)


async def _prepare(arguments: SearchCode, context: CallContext) -> PreparedCall:
    workspace = await to_read(".", context)

    async def run() -> ToolOutput:
        try:
            found = await context.search_index(clean(arguments.query))
        except Refused as refusal:
            raise ToolError(f"The code index cannot be used: {refusal}. Use grep.") from None
        rows = [f"{hit.path}:{hit.line}: {hit.text}" for hit in found.hits] or ["No matches."]
        return ToolOutput("\n".join([*rows, _PARTIAL] if found.is_partial else rows))

    return PreparedCall(workspace.reading("search_code"), run)


TOOL = Tool("search_code", _DESCRIPTION, SearchCode, _prepare, parallel=True)
