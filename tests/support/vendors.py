"""The scripted server behind a front door, as at a vendor or a gateway, and the vendors' lists."""

from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from tests.support.model_server import ModelServer
from tests.support.script import Raw


@dataclass
class Arrival:
    method: str
    target: str  # the path and the query
    headers: dict


class Gateway(ModelServer):
    """Keeps every request in `arrivals`. `door` may answer one with a `Raw`. Any path that ends
    like one of the API's is served, so it also stands in for Azure, or for a proxy to a vendor."""

    def __init__(self):
        super().__init__()
        self.arrivals = []
        self.door = lambda arrival: None
        self.listed = []
        gateway = self

        class Handler(self._http.RequestHandlerClass):
            def do_GET(self):
                if not self._turned_away():
                    is_list = urlsplit(self.path).path.endswith("/v1/models")
                    self._raw(gateway._page(self.path) if is_list else Raw(404, "not found"))

            def do_POST(self):
                if not self._turned_away():
                    route = urlsplit(self.path).path.rpartition("/")[2]
                    self.path = "/v1/" + route.replace("completions", "chat/completions")
                    super().do_POST()

            def _turned_away(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                gateway.arrivals.append(arrival := Arrival(self.command, self.path, headers))
                if answer := gateway.door(arrival):
                    self.rfile.read(int(headers.get("content-length", 0)))
                    self._raw(answer)
                return answer

        self._http.RequestHandlerClass = Handler

    @property
    def posted(self):
        return [one.target for one in self.arrivals if one.method == "POST"]

    def _page(self, target):
        """Twenty at a time, whatever limit is asked for."""
        after = parse_qs(urlsplit(target).query).get("after_id")
        start = [one["id"] for one in self.listed].index(after[0]) + 1 if after else 0
        page = self.listed[start : start + 20]
        more = start + 20 < len(self.listed)
        return Raw(200, {"data": page, "has_more": more, "last_id": page and page[-1]["id"]})


def claude(name, lifecycle="active", **fields):
    kinds = {"adaptive": {"supported": True}, "disabled": {"supported": False}}
    return {
        "id": f"claude-{name}",
        "lifecycle": lifecycle,
        "max_input_tokens": 777_000,
        "max_tokens": 99_000,
        "capabilities": {
            "thinking": {"supported": True, "types": kinds},
            "effort": {"supported": True, "low": {"supported": True}, "xhigh": None},
        },
        **fields,
    }
