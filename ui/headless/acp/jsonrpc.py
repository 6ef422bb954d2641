"""JSON-RPC 2.0 over lines, with requests in both directions."""

import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Mapping
from typing import Any

import trio

from reprise.ui.headless.serving.wire import Output, Unreadable, id_of

Json = dict[str, Any]
Method = Callable[[Any], Awaitable[Json]]

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
AUTH_REQUIRED = -32000
NOT_FOUND = -32002

_MAX_IN_HAND = 256
_FINISH_WITHIN_S = 20.0


class JsonRpcError(Exception):
    """An error response, from either side."""

    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.error: Json = {"code": code, "message": message} | ({"data": data} if data else {})


class Peer:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._ids = itertools.count(1)
        self._awaited: dict[int, trio.MemorySendChannel[Json]] = {}
        self._in_hand = 0

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Any:
        """Raises `JsonRpcError`. If it is cancelled, the other side is told."""
        request = next(self._ids)
        self._awaited[request], responses = trio.open_memory_channel[Json](1)
        self._send({"id": request, "method": method, "params": params})
        try:
            response = await responses.receive()
        finally:
            if self._awaited.pop(request, None) is not None:
                self.notify("$/cancel_request", {"requestId": request})
        if "result" not in response:
            raise JsonRpcError(INTERNAL_ERROR, f"the editor answered {method} with an error")
        return response["result"]

    async def serve(
        self, values: AsyncIterator[Any], methods: Mapping[str, Method], endless: Container[str]
    ) -> None:
        """Methods begin in the order of their messages, and a response is sent in the same step
        in which its method returns. At the end of input those in hand finish, but for the
        `endless` ones, which may be waiting for the other side."""
        async with trio.open_nursery() as brief, trio.open_nursery() as lasting:
            async for value in values:
                try:
                    if method := self._sort(value, methods):
                        nursery = lasting if value["method"] in endless else brief
                        await nursery.start(self._run, method, value)
                except JsonRpcError as fault:
                    self._send({"id": id_of(value), "error": fault.error})
                    await self._output.wait_for_space()
            lasting.cancel_scope.cancel()
            brief.cancel_scope.relative_deadline = _FINISH_WITHIN_S

    def _sort(self, value: Any, methods: Mapping[str, Method]) -> Method | None:
        if isinstance(value, Unreadable):
            raise JsonRpcError(PARSE_ERROR, value.why)
        if not isinstance(value, dict) or value.get("jsonrpc") != "2.0":
            raise JsonRpcError(
                INVALID_REQUEST, 'a message is one JSON object with "jsonrpc": "2.0"'
            )
        if "method" not in value and ("result" in value or "error" in value):
            if type(value.get("id")) is int and (waiter := self._awaited.pop(value["id"], None)):
                waiter.send_nowait(value)
            return None
        if not isinstance(name := value.get("method"), str) or id_of(value) != value.get("id"):
            raise JsonRpcError(
                INVALID_REQUEST, "a request has a method, and a string or integer id"
            )
        if "id" in value and name not in methods:
            raise JsonRpcError(METHOD_NOT_FOUND, f"there is no method {name[:100]}")
        if "id" in value and self._in_hand >= _MAX_IN_HAND:
            raise JsonRpcError(INTERNAL_ERROR, f"{_MAX_IN_HAND} requests are unanswered already")
        return methods.get(name)

    async def _run(self, method: Method, message: Json, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        self._in_hand += 1
        params = message.get("params")
        try:
            outcome = {"result": await method({} if params is None else params)}
        except JsonRpcError as fault:
            outcome = {"error": fault.error}
        if "id" in message:
            self._send({"id": message["id"], **outcome})
        await self._output.wait_for_space()
        self._in_hand -= 1

    def _send(self, message: Json) -> None:
        self._output.send({"jsonrpc": "2.0", **message})
