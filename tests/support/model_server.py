"""A scripted model server on loopback. It speaks all three dialects, each at its own path."""

import io
import json
import re
import secrets
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import reply_writers, vendor_rules
from tests.support.request_parsers import Malformed, Seen, parse_request, require
from tests.support.script import Raw, Reply

__all__ = ["ModelServer", "Seen"]

PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}


class ModelServer:
    """`script` holds strings, `Reply`s, `Raw`s, or functions from a `Seen` to one of those. When
    it is used up, `otherwise` answers. Requests with no tools (titles, summaries) are answered by
    `aside` instead, and kept in `asides`. A request that is turned away uses up nothing."""

    def __init__(self, tls=None):
        self.script = []
        self.otherwise = "ok"
        self.aside = "A title"
        self.requests = []
        self.asides = []
        self.refused = []  # why each malformed request was refused; a test fails if there is one
        self.overflows = []  # each `Seen` that passed `window` or `max_bytes`
        self.declined = []  # why each other well-formed request was turned away

        self.window = None  # in tokens of four bytes; enforced, but advertised only by `pages`
        self.max_bytes = 32 << 20
        self.max_image_bytes = 5 << 20
        self.max_image_px = 8000
        self.key = None  # if set, it is required
        self.usage = True  # False omits it; or a function from true to reported input tokens
        self.cached_tokens = 0
        self.knows_betas = True  # False is a gateway that drops the `anthropic-beta` header
        self.pages = {}  # path -> what a GET answers: JSON, a `Raw`, or a function that gives one
        self.fetched = []  # the path of each GET

        self.closing = threading.Event()
        self._secret = secrets.token_hex(4)
        self._issued = set()
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def say(self, *replies):
        self.script.extend(replies)

    def advertise(self, window, name="scripted"):
        """List one model with this window, as vLLM does."""
        self.pages["/v1/models"] = {"data": [{"id": name, "max_model_len": window}]}

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, api, data, headers):
        """A `Raw` or an `Answer`."""
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return self._decline(api, 401, f"Incorrect API key provided: {given}")
        try:
            seen = parse_request(api, data, headers)
            self._check_origins(seen)
            vendor_rules.check(seen, knows_betas=self.knows_betas)
        except vendor_rules.Declined as error:
            return self._decline(api, 400, str(error))
        except Malformed as error:
            self.refused.append(str(error))
            return reply_writers.error(api, 400, str(error))
        reply = self._check_sizes(seen) or self.reply_to(seen)
        return reply if isinstance(reply, Raw) else self._speech(seen, reply)

    def reply_to(self, seen):
        with self._lock:
            (self.requests if seen.tools else self.asides).append(seen)
            reply = self.otherwise if seen.tools else self.aside
            if seen.tools and self.script:
                reply = self.script.pop(0)
        reply = reply(seen) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply

    def _signature(self, seen):
        return f"signed:{self._secret}:{seen.api}:{seen.body['model']}"

    def _check_origins(self, seen):
        for signature in seen.signatures:
            signer = signature.partition("@")[0]
            ours = signer in (self._signature(seen), "skip_thought_signature_validator")
            require(ours, "Invalid `signature` in `thinking` block")
        for id, _, _ in seen.calls:
            legal = re.fullmatch(r"[\w-]{1,40}", id, re.ASCII) or id in self._issued
            require(legal, f"illegal call id {id!r}")

    def _check_sizes(self, seen):
        if seen.size > self.max_bytes:
            self.overflows.append(seen)
            return reply_writers.error(seen.api, 413, "Request is too big", "request_too_large")
        for mime, data in seen.media:
            if mime.startswith("image/") and len(data) > self.max_image_bytes:
                return self._decline(seen.api, 400, "image exceeds the maximum size")
            if mime.startswith("image/") and _longest_side_px(data) > self.max_image_px:
                return self._decline(seen.api, 400, "image dimensions exceed max allowed size")
        if self.window and seen.tokens + (seen.max_tokens or 0) > self.window:
            self.overflows.append(seen)
            return reply_writers.overflow(seen.api, self.window, seen.tokens, seen.max_tokens)
        return None

    def _decline(self, api, status, why):
        self.declined.append(why)
        return reply_writers.error(api, status, why)

    def _speech(self, seen, reply):
        with self._lock:
            ids = [
                call.id or f"call_{len(self._issued)}_{index}"
                for index, call in enumerate(reply.calls)
            ]
            self._issued.update(ids)
        asked = seen.api != "chat" or seen.body.get("stream_options", {}).get("include_usage")
        usage = None
        if isinstance(reply.usage, tuple):
            usage = (*reply.usage, 0)[:3]
        elif asked and reply.usage and self.usage:
            read = self.usage(seen.tokens) if callable(self.usage) else seen.tokens
            written = 1 + len(reply.text + reply.thinking + str(reply.calls)) // 4
            usage = (read, written if read else 0, min(read, self.cached_tokens))
        signature = self._signature(seen) + vendor_rules.binding(seen)
        return reply_writers.Answer(reply, ids, signature, usage, vendor_rules.hides_thinking(seen))


def _longest_side_px(data):
    from PIL import Image

    with suppress(OSError), Image.open(io.BytesIO(data)) as image:
        return max(image.size)
    return 0


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # clients are killed at any moment
            super().handle()

    def do_GET(self):
        model = self.server.model
        model.fetched.append(self.path)
        page = model.pages.get(self.path) or model.pages.get(self.path.partition("?")[0])
        page = (page() if callable(page) else page) or Raw(404, "404 page not found")
        self._raw(page if isinstance(page, Raw) else Raw(200, page))

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if not data or len(data) < length:
            return
        api = PATHS.get(self.path.partition("?")[0])
        if api is None:
            self._raw(Raw(404, "404 page not found"))
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.model.answer(api, data, headers)
        self._raw(answer) if isinstance(answer, Raw) else self._stream(api, answer)

    def _raw(self, raw):
        body, headers = raw.body, raw.headers
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), {"content-type": "application/json", **headers}
        self.send_response(raw.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, str | bytes) else body:
            self.wfile.write(piece.encode() if isinstance(piece, str) else piece)

    def _stream(self, api, answer):
        reply, closing = answer.reply, self.server.model.closing
        self._raw(Raw(200, b"", {"content-type": "text/event-stream"}))
        for event in reply_writers.WRITERS[api](answer):
            if event is reply_writers.PIECE:
                if reply.pause_s:
                    time.sleep(reply.pause_s)
            elif event is reply_writers.SILENCE:
                ends = time.monotonic() + reply.silent_s
                while time.monotonic() < ends and not closing.wait(0.03):
                    self.wfile.write(reply_writers.PINGS[api].encode())
            elif event is reply_writers.TEXT_ENDED:
                while reply.hold and not reply.hold.wait(0.2) and not closing.is_set():
                    pass
                if reply.cut:
                    return
            elif isinstance(event, str):
                self.wfile.write(f"data: {event}\n\n".encode())
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
