import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Site(ThreadingHTTPServer):
    """A server on loopback. It has `pages` by path, and echoes the body of any other request."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.pages, self.seen = {}, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append((self.command, self.path, dict(self.headers)))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, body = self.server.pages.get(self.path, ("text/plain", sent or b"outside\n"))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy would, but it then answers in the tunnel itself."""
        self.server.seen.append((self.command, self.path, dict(self.headers)))
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def sites():
    made = []
    yield lambda: made.append(Site()) or made[-1]
    for site in made:
        site.shutdown()
        site.server_close()
