"""When sessions are deleted unasked."""

from reprise.actors.settings.section import Section


class Retention(Section):
    pass
