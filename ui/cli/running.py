"""The arguments of `reprise ps`, `attach`, `stop` and `serve`.

They are apart from `supervisors`, so that help and completion need not wait for its imports.
"""

from reprise.ui.output import Parser

_ID_HELP = "a session (its id, the start or end of it, or its name), or a supervisor's id or pid"


def ps(words: list[str]) -> int:
    parser = Parser(
        prog="reprise ps", description="List supervisors, conversations, jobs and cards."
    )
    parser.add_argument("--json", action="store_true", help="as a JSON array of supervisors")
    given = parser.parse_args(words)
    from reprise.ui.cli import supervisors

    return supervisors.ps(as_json=given.json)


def attach(words: list[str]) -> int:
    parser = Parser(prog="reprise attach", description="Return to work that goes on by itself.")
    parser.add_argument("id", nargs="?", metavar="ID", help=_ID_HELP)
    given = parser.parse_args(words)
    from reprise.ui.cli import supervisors

    return supervisors.attach(given.id)


def stop(words: list[str]) -> int:
    parser = Parser(prog="reprise stop", description="End work and its jobs. All of it is saved.")
    parser.add_argument("id", metavar="ID", help=_ID_HELP)
    given = parser.parse_args(words)
    from reprise.ui.cli import supervisors

    return supervisors.stop(given.id)


def serve(words: list[str]) -> int:
    text = "Start a supervisor that has no terminal and stays until `reprise stop`; print its id."
    Parser(prog="reprise serve", description=text).parse_args(words)
    from reprise.ui.cli import supervisors

    return supervisors.serve()
