import pytest

from reprise.actors.protocol.events import Progress, State
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.view import Snapshot
from reprise.ui.session.session import Session
from reprise.ui.terminal.conversation import ScreenServices, ScreenSession
from reprise.ui.terminal.rows import plain
from reprise.ui.terminal.status import status_rows


@pytest.mark.parametrize(
    ("progress", "text"),
    [
        (Progress(label="compacting", done=2, total=3), "⠋ compacting 2/3 · esc cancels"),
        (
            Progress(label="Saving notes (ctrl+c skips)", interruptible=False),
            "⠋ Saving notes (ctrl+c skips)",
        ),
        (
            Progress(label="downloading", done=250_000_000, total=1_000_000_000, unit="bytes"),
            f"⠋ downloading 250/1,000 MB {'━' * 5}{'─' * 15} · esc cancels",
        ),
    ],
)
def test_long_work_shows_how_far_it_is(progress, text):
    view = Snapshot(info=SessionInfo("s", "/work", 0, 0), state=State(progress=progress))
    conversation = ScreenSession(Session(None, view), ScreenServices(None, {}, lambda: None))
    assert [plain(row) for row in status_rows(conversation, 80, now=0)] == [text]
