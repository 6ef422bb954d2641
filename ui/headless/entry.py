"""Entering a front end that has no screen. The supervisor is forked before the front end's code is
loaded, so that it starts on another core meanwhile."""

from functools import partial

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.loading import loading_code
from reprise.ui.headless import piped
from reprise.ui.session.startup import Startup

NO_MODEL = (
    "no model is set: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or REPRISE_BASE_URL and "
    "REPRISE_MODEL for a server of yours, or pass --local to download a small model"
)


def run_headless(startup: Startup) -> int:
    options, pipe = startup.options, None
    if options.how == "pick":
        raise Refused("usage", "the list needs a terminal: give an id from `reprise sessions`")
    if options.front == "rpc":
        return _run_rpc(startup)
    if options.front == "print" or options.detach:
        pipe = piped.read_all(bool(options.message))
        if not (pipe.strip() or options.message.strip() or options.files):
            raise Refused("usage", "there is no message: give one, or pipe it in")
    require_model(startup)
    launched = startup.launch()
    with loading_code():
        from reprise.ui.headless.start import run_messages

    return run_messages(startup, launched, pipe)


def require_model(startup: Startup) -> None:
    if not startup.has_model and startup.options.how == "new":  # a saved one may have its own
        raise Refused("usage", NO_MODEL)


def _run_rpc(startup: Startup) -> int:
    require_model(startup)
    launched = startup.launch()
    from reprise.ui.headless.rpc.server import RpcServer
    from reprise.ui.headless.serving.front_end import serve

    attach = startup.attach_request().model_copy(update={"terminal": "RPC"})
    return trio.run(serve, startup, attach, partial(RpcServer, startup, launched))
