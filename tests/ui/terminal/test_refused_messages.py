from pathlib import Path
from types import SimpleNamespace

import pytest
import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.sender import InputSender


async def test_refused_messages_return_in_their_order_and_ahead_of_new_typing():
    async def held_by():
        return SimpleNamespace(description="another terminal")

    state = SimpleNamespace(closed=None, not_saved=None)
    session = SimpleNamespace(state=state, held_by=held_by)
    current = SimpleNamespace(id="", view=session, session=session, sending=trio.Lock())
    box, ready = SimpleNamespace(marked="typing", folder=Path("/")), trio.Event()
    conversations = SimpleNamespace(current=current, switching=trio.Lock())
    sender = InputSender(SimpleNamespace(box=box, ready=ready, conversations=conversations))
    ready.set()

    async def send(*texts):
        for text in texts:
            with pytest.raises(Refused):
                await sender.send(text, (), steer=True)
        return box.marked.split("\n\n")

    assert await send("one", "two", "three") == ["one", "two", "three", "typing"]
    box.marked = "something else"
    assert await send("four") == ["four", "something else"]
