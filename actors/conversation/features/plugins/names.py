"""The names by which the model knows plugins' tools.

Every provider takes up to 64 letters, digits, `_` and `-`. A name depends on its own plugin and
tool alone, so it never shifts when another comes or goes.
"""

from __future__ import annotations

import hashlib
import re

from reprise.actors.protocol import plugins

_MAX_CHARS = 64
_MAX_PLUGIN_CHARS = 24
_DIGEST_CHARS = 6


def tool_name(kind: plugins.PluginKind, plugin: str, tool: str) -> str:
    # With no `__` in the plugin's part, or `_` at its end, a name can be read in only one way.
    spelt = re.sub(r"[^A-Za-z0-9-]+", "_", plugin).strip("_")
    start = f"{kind[:3]}__{_marked(plugin, spelt, _MAX_PLUGIN_CHARS)}__"
    return start + _marked(tool, re.sub(r"[^A-Za-z0-9_-]", "_", tool), _MAX_CHARS - len(start))


def _marked(original: str, spelt: str, room: int) -> str:
    """What had to be changed ends in a digest of what it was, to keep `a.b` apart from `a_b`."""
    if spelt == original and 0 < len(spelt) <= room:
        return spelt
    digest = hashlib.sha256(original.encode()).hexdigest()[:_DIGEST_CHARS]
    return f"{spelt[: room - _DIGEST_CHARS - 1]}-{digest}"
