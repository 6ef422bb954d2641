"""Starting the RPC front end."""

from reprise.actors.runtime.errors import Refused
from reprise.ui.startup import Startup


def run_rpc(startup: Startup) -> int:
    raise Refused("usage", "--mode rpc is not available")
