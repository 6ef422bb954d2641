"""The files that complete an `@` in the page's box."""

from pathlib import Path
from typing import Any

from reprise.ui.session.file_finder import FileFinder
from reprise.ui.session.mentions import completed_mention, unfinished_mention


def complete(finder: FileFinder, folder: str, before_cursor: str) -> dict[str, Any]:
    """Blocks. The mention that is being typed, and each path that fits it, with its own mention."""
    if (found := unfinished_mention(before_cursor)) is None:
        return {"typed": "", "files": []}
    start, query = found
    files = [(name, completed_mention(name)) for name in finder.find(Path(folder), query)]
    return {"typed": before_cursor[start:], "files": files}
