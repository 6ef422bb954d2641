"""The entry point of the `reprise` command. It imports only what Python has already loaded until
it is sure that no `PYTHON*` variable can change what an import finds."""

import os
import sys

from reprise.actors.runtime.interpreter import python_command


def start() -> int:
    if not sys.flags.ignore_environment and any(name.startswith("PYTHON") for name in os.environ):
        os.execv(sys.executable, python_command("reprise.ui.cli", *sys.argv[1:]))
    flags = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "-p" in flags or "--print" in flags:
        from reprise.ui.cli.warm.client import run_warm

        if (status := run_warm()) is not None:
            return status
    from reprise.ui.cli.main import main

    return main()


if __name__ == "__main__":
    sys.exit(start())
