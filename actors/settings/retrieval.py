"""The settings of recall."""

from reprise.actors.settings.section import Section


class Retrieval(Section):
    pass


RETRIEVAL_VARIABLES: dict[str, str] = {}
