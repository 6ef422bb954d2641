"""Whether two addresses name one server."""

from reprise.actors.protocol.routes import LOCAL
from reprise.actors.providers.address import Address

LOCAL_ORIGIN = "http://127.0.0.1"  # in the local model's answers, since its port is new in each run
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def identity(base_url: str) -> str:
    """One spelling for all forms of an address. It has no password or query, so it can be saved."""
    address = Address(base_url)
    name = address.name.lower().removesuffix(_DEFAULT_PORTS.get(address.scheme, ""))
    if address.host == "localhost":
        name = name.replace("localhost", "127.0.0.1")
    return f"{address.scheme}://{name}{address.root}"


def of_origin(base_url: str) -> str:
    """The server that wrote an answer."""
    return LOCAL if base_url == LOCAL_ORIGIN else identity(base_url)


def is_same_site(one: str, other: str) -> bool:
    """Whether two servers differ at most in their paths."""
    return one.split("/")[:3] == other.split("/")[:3]


def describe(server: str) -> str:
    return "the local model" if server == LOCAL else server
