"""Drive Reprise from Python, over `reprise --mode rpc`. This package is public."""

from reprise.ui.client import commands, events, results, values
from reprise.ui.client._client import Client, RpcError

__all__ = ["VERSION", "Client", "RpcError", "commands", "events", "results", "values"]

VERSION = 1
