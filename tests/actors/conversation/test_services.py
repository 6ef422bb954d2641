from types import SimpleNamespace

import pytest
import trio

from reprise.actors.conversation.services import Services
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox


async def test_a_spawn_outlasts_its_callers_cancellation_but_not_for_ever(autojump_clock):
    unheard = SimpleNamespace(mailbox=Mailbox("conversation:a", lambda frame: None))
    with trio.move_on_after(1), pytest.raises(Refused, match="did not start a job process"):
        await Services.spawn(unheard, "job")
    assert trio.current_time() == 30
