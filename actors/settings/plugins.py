"""Outside code: MCP servers, hooks and extensions. These are top-level keys."""

from reprise.actors.settings.section import Section


class Plugins(Section):
    pass
