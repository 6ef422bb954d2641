"""Which address a tool may connect to in the sandboxed mode, once its host's name is allowed."""

from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol.actions import Action
from reprise.actors.runtime.hosts import Target, normal_host, scope
from reprise.actors.tools.base import ToolError


async def pick_address(approvals: Approvals, host: str, port: int, found: list[str]) -> str | None:
    """Return one of the addresses `found` for `host`, or None if any will do. A name that has no
    public address is asked about again, as by the sandbox's proxy. Raises `ToolError`."""
    try:
        target = Target(normal_host(host), port)
    except ValueError as error:
        raise ToolError(f"Not fetched: {error}.") from None
    if scope(target.host) != "public":  # the call's own card has shown where it leads
        return None
    if public := [one for one in found if scope(normal_host(one)) == "public"]:
        return public[0]
    action = Action(tool="network", kind="connect", url=str(target), address=normal_host(found[0]))
    if refusal := (await approvals.authorize(action, CardOrigin(name="webfetch"))).refusal:
        raise ToolError(f"{target} was not fetched. {refusal}")
    return found[0]
