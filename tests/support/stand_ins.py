"""Small stand-ins for what lies outside: a web server, and a bubblewrap that fails."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    """On loopback, at its `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def failing_bubblewrap(product, complaint):
    """The variables under which it is the one that is found."""
    program = product.root / "bin/bwrap"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho 'bwrap: {complaint}'\nexit 1\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:{product.environment['PATH']}"}
