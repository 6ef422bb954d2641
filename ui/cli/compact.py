"""`reprise sessions compact`: summarise a saved session without opening it on screen."""

from functools import partial
from typing import Any

from reprise.actors.settings.paths import Home
from reprise.actors.text.safe_text import clean
from reprise.ui.cli.conversation import in_own_folder
from reprise.ui.headless import slash_commands
from reprise.ui.headless.follower import Follower
from reprise.ui.headless.start import run_work
from reprise.ui.output import DONE, show, workspace
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup


def compact(home: Home, reference: str, hint: str, flags: dict[str, Any]) -> int:
    options = Options(workspace(), front="line", how="existing", reference=reference, flags=flags)
    startup = Startup(home, in_own_folder(home, options))
    return run_work(startup, partial(_compact, clean(hint)))


async def _compact(hint: str, follower: Follower) -> int:
    show(await slash_commands.compact(follower, hint))
    return DONE
