"""From private messages to public ones. Only the fields that a public type names get through."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from reprise.actors.protocol import events as private
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.rewind import Tree
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.message import Message
from reprise.ui.client import events, results, values
from reprise.ui.client.values import Value

V = TypeVar("V", bound=Value)

_PUBLIC_BODIES = {get_args(body.__annotations__["type"])[0] for body in get_args(values.Body)}
_ALIKE: dict[type[Message], type[events.Event]] = {
    private.TurnStarted: events.TurnStarted,
    private.TurnEnded: events.TurnEnded,
    private.Streamed: events.Streamed,
    private.TipMoved: events.TipMoved,
    private.SessionChanged: events.SessionChanged,
    private.OutputGrew: events.OutputGrew,
    private.Retrying: events.Retrying,
    private.Warned: events.Warned,
    Closed: events.Closed,
}


def public(kind: type[V], source: Any = None, **fields: Any) -> V:
    """Takes from `source` the fields that are not given."""
    taken = {name: getattr(source, name) for name in kind.model_fields if hasattr(source, name)}
    return kind.model_validate(taken | fields, from_attributes=True)


def entry_of(entry: Entry) -> values.Entry:
    is_public = entry.body.type in _PUBLIC_BODIES
    return public(values.Entry, entry, body=entry.body if is_public else {"type": "other"})


def view_of(view: Snapshot) -> values.View:
    return public(values.View, view, held_by=view.holder and view.holder.description)


def points_of(tree: Tree, only: frozenset[str] | None) -> results.Points:
    def name(index: int) -> str | None:
        return tree.points[index].id if index >= 0 else None

    points = [
        public(results.Point, point, parent=name(point.parent), label=tree.labels.get(point.id))
        for point in tree.points
        if only is None or point.id in only
    ]
    return results.Points(points=points, here=name(tree.here))


def events_of(session: str | None, event: Message, before: Snapshot | None) -> Iterator[Value]:
    match event:
        case private.EntryAdded():
            yield public(events.EntryAdded, session=session, entry=entry_of(event.entry))
        case private.StateChanged() if before is not None:
            yield public(events.StateChanged, event, session=session)
            yield from changes_of(before.info.id, before.state, event.state)
        case Snapshot():
            held_by = event.holder and event.holder.description
            yield public(events.OwnerChanged, session=session, held_by=held_by)
        case _ if type(event) in _ALIKE:
            yield public(_ALIKE[type(event)], event, session=session)


def changes_of(session: str, before: private.State, after: private.State) -> Iterator[Value]:
    """What a client would otherwise have to find by comparing states."""
    shown = {card.id for card in before.cards}
    for card in after.cards:
        if card.id not in shown:
            yield public(
                events.PlanShown if card.plan else events.CardShown, session=session, card=card
            )
    known = {job.id: job.state for job in before.jobs}
    for job in after.jobs:
        if job.id not in known:
            yield public(events.JobStarted, session=session, job=job)
        if job.state != "running" and known.get(job.id, "running") == "running":
            yield public(events.JobEnded, session=session, job=job)
