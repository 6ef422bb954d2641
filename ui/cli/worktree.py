"""`--worktree`."""

from dataclasses import replace

from reprise.actors.settings.paths import Home
from reprise.ui.cli.finding import find
from reprise.ui.output import say
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup
from reprise.ui.session.worktree import create


def enter(home: Home, options: Options) -> Options:
    """What would stop the run is looked for first, so none is left unused."""
    trusted = Startup(home, options).settings.trusted_folders
    if options.how == "fork":
        find(home, options.reference)
    made = create(options.folder, with_changes=options.how == "fork", trusted_folders=trusted)
    say(str(made))
    return replace(options, folder=made.folder)
