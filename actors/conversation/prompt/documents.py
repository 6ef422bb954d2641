"""Reading the Markdown files that users write for the model, however they were saved."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.encodings import decode
from reprise.actors.text.safe_text import clean, visible

MAX_BYTES = 256 * 1024


class Unusable(Exception):
    """A file cannot be used. The text says why, and leaves naming it to whoever reports it."""


@dataclass(frozen=True)
class Place:
    """A folder in which such files are looked for."""

    folder: Path
    project: Path | None = None  # the repository that it is in; None if it is the user's own
    data: Path | None = None  # the data folder, which may lie inside a repository

    def check(self, path: Path) -> None:
        """A link in a repository that someone else wrote must not send a private file away."""
        real = Path(os.path.realpath(path))
        if self.project is None or real == path:
            return
        if not real.is_relative_to(self.project):
            raise Unusable("it is a link to a file outside the repository")
        if self.may_hold_credentials(real):
            raise Unusable("it is a link to a file that may hold credentials")

    def may_hold_credentials(self, real: Path) -> bool:
        """`real` is inside the project, with its links resolved."""
        assert self.project is not None
        inside, data = real.relative_to(self.project), self.data
        in_data = data and data.is_relative_to(self.project) and real.is_relative_to(data)
        parts = [part.lower() for part in inside.parts]
        is_settings = ".git" in parts or parts[-2:] == [".reprise", "config.toml"]
        return bool(in_data) or is_settings or is_credential(inside)

    def read(self, path: Path) -> str:
        self.check(path)
        return read_text(path)


def project_places(data: Path, folder: Path, *names: str) -> list[Place]:
    """`names` in each folder from the repository's root down to `folder`."""
    root = repository_root(folder)
    downwards = [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)]
    return [Place(one / name, root, data) for one in downwards for name in names]


def read_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():  # a pipe would never end
        raise Unusable("it is not a file")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Unusable(f"it is larger than {MAX_BYTES // 1024} KiB")
    return data


def read_text(path: Path) -> str:
    decoded = decode(read_bytes(path))
    if decoded is None:
        raise Unusable("it is not a text file")
    text = clean(decoded).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip("\x1a").strip()


def why(error: OSError | Unusable) -> str:
    return error.strerror or str(error) if isinstance(error, OSError) else str(error)


@contextmanager
def reported(path: Path, problems: list[str]) -> Iterator[None]:
    """One file that cannot be used does not keep the others from loading."""
    try:
        yield
    except (OSError, Unusable) as error:
        problems.append(f"{visible(str(path))} was not loaded: {why(error)}")


def literal(text: object) -> str:
    """Markdown that reads as exactly this text."""
    return re.sub(r"[\\`*_\[\]<>&~|]", r"\\\g<0>", visible(str(text)))


def enclosed(text: str) -> str:
    """For quoting in Reprise's own words, which it must not be able to end."""
    return text.replace("</system-reminder>", "</ system-reminder>")
