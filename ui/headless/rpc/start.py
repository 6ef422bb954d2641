"""Starting the RPC front end."""

from functools import partial

import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.start import NO_MODEL
from reprise.ui.session.startup import Startup


def run_rpc(startup: Startup) -> int:
    if startup.options.how == "pick":
        raise Refused("usage", "the list needs a terminal: give an id from `reprise sessions`")
    if not startup.has_model and startup.options.how == "new":  # a saved one may have its own
        raise Refused("usage", NO_MODEL)
    launched = startup.launch()
    # After the fork: the supervisor starts on another core meanwhile, and does not carry these.
    from reprise.ui.headless.rpc.server import RpcServer
    from reprise.ui.headless.serving.front_end import serve

    attach = startup.attach_request().model_copy(update={"terminal": "RPC"})
    return trio.run(serve, attach, partial(RpcServer, startup, launched))
