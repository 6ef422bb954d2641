"""Searching a workspace's code, in the index actor."""

from reprise.actors.runtime.message import Message, Returns, Value


class CodeHit(Value):
    path: str  # from the workspace, spelt as the file tools take it
    line: int
    text: str


class CodeHits(Message):
    hits: list[CodeHit]  # best first
    is_partial: bool  # the index is still being built


class SearchIndex(Message, Returns[CodeHits]):
    """It waits a while for the index to be current. The building goes on if it is cancelled."""

    workspace: str
    query: str
    deny: tuple[str, ...] = ()  # the permission rules
    hidden: tuple[str, ...] = ()  # the paths in the workspace that the sandbox hides
