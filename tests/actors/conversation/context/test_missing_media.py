from contextlib import closing

import pytest

from reprise.actors.protocol.content import Media, UserMessage
from tests.support.histories import save
from tests.support.sessions import store_at


@pytest.mark.thorough
def test_a_session_goes_on_without_an_image_that_a_bundle_or_a_salvage_lost(reprise, model):
    lost = Media(blob="0" * 64, mime="image/png", name="lost.png", size=1)
    with closing(store_at(reprise.home / "reprise.sqlite")) as store:
        save(store.sql, "s", UserMessage(text="look", media=(lost,)), "seen", folder=reprise.folder)
    reprise.run("-p", "--session", "s", "go on")
    assert "[lost.png is not included in this request.]" in model.requests[0].text
