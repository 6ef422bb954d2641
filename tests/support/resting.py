"""Supervisors that let their actors rest after a moment, and not after a minute."""

_HASTE = """
import os
from reprise.supervisor import resting, room
resting.REST_AFTER_S = 0.15
start = room.Room._start

def noted(self):
    if self._repose is not None:
        with open(os.path.join(os.path.dirname(__file__), "wakings"), "a") as file:
            file.write(".")
    start(self)

room.Room._start = noted
"""


def hasty(product):
    """The variables that make it so."""
    folder = product.root / "haste"
    if not folder.exists():
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_HASTE)
        (folder / "wakings").touch()
    return {"PYTHONPATH": str(folder)}


def wakings(product):
    return len((product.root / "haste/wakings").read_text())
