"""`reprise sessions compact`: summarise a saved session without opening it on screen."""

import argparse
from functools import partial

from reprise.actors.settings.paths import Home
from reprise.actors.text.safe_text import clean
from reprise.ui.cli.conversation import in_own_folder
from reprise.ui.headless import slash_commands
from reprise.ui.headless.follower import Follower
from reprise.ui.headless.start import run_work
from reprise.ui.output import DONE, show, workspace
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup


def run(given: argparse.Namespace) -> int:
    home, flags = Home.find(), {"model": given.model, "local": given.local}
    options = Options(workspace(), front="line", how="existing", reference=given.id, flags=flags)
    startup = Startup(home, in_own_folder(home, options))
    return run_work(startup, partial(_compact, clean(" ".join(given.hint))))


async def _compact(hint: str, follower: Follower) -> int:
    show(await slash_commands.compact(follower, hint))
    return DONE
