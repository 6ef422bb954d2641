"""The computer's end of an encrypted connection. static/relay.js is the page's.

The page sends 32 random bytes, and the computer answers with 32 of its own. With both as the salt,
HKDF-SHA256 makes one AES-256-GCM key for each direction from the pairing's key. Every later frame
is encrypted, with its number in its direction as the nonce. So a frame opens only on its own
connection, in its own direction and in its own place. Its first byte, once opened, is a `Kind`.
"""

import secrets
from contextlib import suppress
from enum import IntEnum
from itertools import count

import trio
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from trio_websocket import ConnectionClosed, WebSocketConnection

from reprise.ui.web.requests import MAX_MESSAGE_BYTES

SALT_BYTES = 32
_PART_BYTES = 60 * 1024
_SILENCE_S = 30.0


class Kind(IntEnum):
    PART = 0  # of a message that goes on in the next frame
    LAST = 1
    BEAT = 2  # the line is alive
    REFUSAL = 3  # with a reason to show
    REVOKED = 4  # the pairing has ended


def _derive(key: bytes, salt: bytes, purpose: str, size: int) -> bytes:
    return HKDF(SHA256(), size, salt or None, f"reprise 1 {purpose}".encode()).derive(key)


def channel_of(key: bytes) -> str:
    """The name under which both ends meet at the relay. It tells nothing of the key."""
    return _derive(key, b"", "channel", 16).hex()


class EncryptedSocket:
    """Whole messages over a WebSocket. It raises `ConnectionClosed` at the first frame that is not
    the next one that the other end sent, and when that end has gone silent."""

    def __init__(
        self,
        socket: WebSocketConnection,
        key: bytes,
        salt: bytes,
        ours: str = "computer",
        theirs: str = "page",
    ) -> None:
        self._socket = socket
        self._outgoing = AESGCM(_derive(key, salt, f"from {ours}", 32))
        self._incoming = AESGCM(_derive(key, salt, f"from {theirs}", 32))
        self._sent, self._received = count(), count()
        self._sending = trio.StrictFIFOLock()

    @classmethod
    async def accept(
        cls, socket: WebSocketConnection, key: bytes, greeting: str | bytes
    ) -> "EncryptedSocket":
        """Answer a page's first frame. Only its first message shows that it has the key."""
        if not isinstance(greeting, bytes) or len(greeting) != SALT_BYTES:
            raise ConnectionClosed(None)
        await socket.send_message(ours := secrets.token_bytes(SALT_BYTES))
        return cls(socket, key, greeting + ours)

    async def get_message(self) -> str:
        message = bytearray()
        while True:
            plain = await self._next_frame()
            message += plain[1:]
            if len(message) > MAX_MESSAGE_BYTES:
                raise ConnectionClosed(None)
            if plain[0] == Kind.LAST:
                return message.decode(errors="replace")

    async def send_message(self, message: str) -> None:
        data = message.encode()
        async with self._sending:
            for at in range(0, len(data), _PART_BYTES):
                kind = Kind.PART if at + _PART_BYTES < len(data) else Kind.LAST
                await self._send_frame(kind, data[at : at + _PART_BYTES])

    async def signal(self, kind: Kind, text: str = "") -> None:
        async with self._sending:
            await self._send_frame(kind, text.encode())

    async def _send_frame(self, kind: Kind, body: bytes) -> None:
        nonce = next(self._sent).to_bytes(12)
        await self._socket.send_message(self._outgoing.encrypt(nonce, bytes([kind]) + body, None))

    async def _next_frame(self) -> bytes:
        with trio.move_on_after(_SILENCE_S):
            if isinstance(frame := await self._socket.get_message(), bytes):
                with suppress(InvalidTag):
                    return self._incoming.decrypt(next(self._received).to_bytes(12), frame, None)
        raise ConnectionClosed(None)
