"""An extension with the same tool as `ledger_server.py`."""

import time

from reprise.actors.extension.api import Extension

extension = Extension()


@extension.tool
def note(ledger: str, step: str) -> str:
    """Add a step to a ledger."""
    with open(ledger, "a") as file:
        file.write(f"{step}\n")
    time.sleep(0.1)
    return f"did {step}"
