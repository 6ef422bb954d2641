"""The mentions inside the message on the command line."""

from dataclasses import replace
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.line_ranges import split_range
from reprise.ui.output import say
from reprise.ui.session.mentions import IMAGE_SUFFIXES, find_mentions
from reprise.ui.session.options import Options


def with_mentions(options: Options) -> Options:
    """A script may build its message from anyone's text, as in `-p "$(cat issue.md)"`. So a
    mention in it attaches only images, and the files that the model could read without asking."""
    folder = Path(options.folder)
    found = find_mentions(options.message, folder)
    if found.missing:
        advice = "to send that as text, leave out the @ or pipe the message in"
        raise Refused("invalid", f"{found.problem}; {advice}")
    files = list(options.files)
    for file in found.files:
        path = Path(split_range(file)[0])
        is_inside = path.is_relative_to(folder) and ".." not in path.parts
        if (is_inside or path.suffix.lower() in IMAGE_SUFFIXES) and not is_credential(path):
            files.append(file)
        elif file not in files:
            say(f"{file} is not attached; to attach it, put @{file} before the message")
    return replace(options, files=tuple(dict.fromkeys(files)))
