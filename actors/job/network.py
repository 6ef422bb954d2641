"""A confined command's place in the network that it shares with the conversation's others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reprise.actors.protocol.job import RunCommand
from reprise.actors.protocol.network import JoinNetwork
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.processes import Process
from reprise.actors.runtime.proxies import is_proxy_variable

if TYPE_CHECKING:
    from reprise.actors.sandbox.namespaces import Namespaces

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy")


@dataclass(frozen=True)
class SharedNetwork:
    """What a command needs in order to start in the shared namespaces."""

    namespaces: "Namespaces"
    is_private: bool
    proxy_port: int | None

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """Name the sandbox's proxy in place of the user's, whose address may hold a password."""
        if not self.is_private:
            return dict(given)
        kept = {name: value for name, value in given.items() if not is_proxy_variable(name)}
        if self.proxy_port is None:
            return kept
        names = [*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES)]
        # These outrank a proxy in a program's own settings, or are all that it reads.
        names += ["npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY"]
        names += ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"]
        url = f"http://127.0.0.1:{self.proxy_port}"
        return kept | dict.fromkeys(names, url) | {"NODE_USE_ENV_PROXY": "1"}


async def join(mailbox: Mailbox, request: RunCommand) -> SharedNetwork | None:
    """Return None for a command that is not confined. Raises `Refused` or `OSError`."""
    if request.sandbox.network_actor is None:
        return None
    from reprise.actors.sandbox.namespaces import Namespaces

    wish = JoinNetwork(
        job=mailbox.address,
        owner=request.owner,
        has_proxy=request.sandbox.asks,
        environment=request.environment,
    )
    joined = await mailbox.call(request.sandbox.network_actor, wish)
    is_private = not request.sandbox.network
    namespaces = Namespaces(Process(*joined.holder), has_network=is_private)
    return SharedNetwork(namespaces, is_private, joined.proxy_port)
