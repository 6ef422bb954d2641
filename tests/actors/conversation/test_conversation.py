from collections import Counter

from reprise.actors.conversation.conversation import Conversation
from reprise.actors.protocol.command import Command
from reprise.actors.protocol.conversation import (
    INTERACTIVE,
    Amend,
    BootConversation,
    Delegation,
    HoldNotices,
    Interrupt,
    Reconfigure,
    Setup,
)
from reprise.actors.protocol.job import pack_environment
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.runtime.message import load_all
from reprise.actors.secrets.mask import Mask
from reprise.actors.settings.schema import Settings


def test_each_command_has_one_handler_and_building_does_no_io(tmp_path):
    folder = str(tmp_path)
    setup = Setup(
        folder=folder,
        settings=Settings(),
        environment=pack_environment({}),
        capabilities=INTERACTIVE,
    )
    boot = BootConversation(
        home=folder,
        run="test",
        info=SessionInfo("a", folder, 0, 0),
        lease=Lease("test", 1),
        setup=setup,
        delegation=Delegation(parent="b", agent="explore"),
    )
    features = Conversation(None, None, boot, Mask()).services.features
    handled = Counter([Amend, HoldNotices, Interrupt, Reconfigure])  # by the conversation itself
    handled.update(kind for feature in features for kind in feature.handlers())
    load_all()
    assert set(handled.values()) == {1}
    assert set(Command.__subclasses__()) - handled.keys() == set()
    assert list(tmp_path.iterdir()) == []
