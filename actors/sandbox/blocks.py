"""Naming what the sandbox kept from a command.

The kernel tells only the program that it refused, so this goes by what the command says and what it
prints, and checks each name that it finds there against the bounds.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from reprise.actors.protocol.content import Blocked
from reprise.actors.protocol.job import Confinement
from reprise.actors.sandbox.bounds import Bounds, real, within
from reprise.actors.sandbox.private import PrivateFolders
from reprise.actors.sandbox.stand_ins import NOTICE
from reprise.actors.text.safe_text import clean

_NOTICE = NOTICE.decode()[:12]  # a short file has room for no more
_MAX_BLOCKS = 8
_MAX_CHARS = 8000  # of each end of the output
_MAX_NAMES = 300
_REFUSED_WRITE = re.compile(
    r"read-only file system|device or resource busy|EROFS|EBUSY|could not write config", re.I
)
_REFUSED = re.compile(r"permission denied|not permitted|EACCES|connect|no such file", re.I)
_NAME = re.compile(r"""['"‘`]([^'"‘’`\n]{1,300})['"’`]|([^\s'"‘’`;|&<>()\[\]=,:]{1,300})""")
_PROGRAM = re.compile(r"^\S+: (?:line \d+: )?")
_PHRASES = {
    "write": "a write to {}",
    "socket": "the socket {}",
    "file": "the hidden file {}",
    "variable": "the hidden variable {}",
}


def may_be_blocked(command: str, output: str, sandbox: Confinement) -> bool:
    """A quick test for a command that succeeded, which spares most of them `find_blocks`."""
    files = (os.path.basename(name) for name, _ in sandbox.stand_ins)
    output = _ends(output)
    if _REFUSED_WRITE.search(output) or _REFUSED.search(output) or _NOTICE in output:
        return True
    return any(name in command for name in (*files, *sandbox.hidden_variables))


def find_blocks(
    command: str,
    output: str,
    *,
    failed: bool,
    folder: Path,
    bounds: Bounds,
    environment: Mapping[str, str],
    defined_in: Mapping[str, Path],
    name_of: Callable[[Path], str],
) -> tuple[Blocked, ...]:
    """`defined_in` gives the hidden file that sets a secret of each name. It blocks."""
    output = _ends(output)
    private, confinement = PrivateFolders(bounds, environment), bounds.confinement
    stand_ins = {Path(name) for name, _ in confinement.stand_ins if "/.git/" not in name}
    user = environment.get("HOME", "~")

    def paths(text: str) -> Iterator[tuple[str, Path]]:
        names = dict.fromkeys(quoted or bare for quoted, bare in _NAME.findall(text))
        for name in list(names)[:_MAX_NAMES]:
            if "\0" not in name:
                full = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: user, name.rstrip("."))
                yield name, real(private.outside(folder / full))

    found: list[Blocked] = []
    for line in [one for one in output.splitlines() if _REFUSED_WRITE.search(one)][:_MAX_BLOCKS]:
        for _, path in paths(_PROGRAM.sub("", line)):
            if path in stand_ins:
                found.append(Blocked(kind="file", name=name_of(path)))
            elif _is_read_only(path, bounds):
                found.append(Blocked(kind="write", name=str(path)))
    complaints = "\n".join(filter(_REFUSED.search, output.splitlines()))
    unquoted = re.sub("['\"]", " ", command)
    is_used = failed or complaints or _NOTICE in output
    for _, path in (*paths(complaints), *paths(command), *paths(unquoted)):
        is_store = bounds.hides(path) and not within(path, [bounds.data]) and os.path.exists(path)
        if (is_used and is_store) or (path in stand_ins and (is_used or _reads(command, path))):
            found.append(Blocked(kind="file", name=name_of(path)))
        elif complaints and _is_refused_socket(path, bounds, complaints):
            found.append(Blocked(kind="socket", name=str(private.inside(path))))
    found += (
        Blocked(kind="write", name=str(path))
        for _, path in paths(complaints if "denied" in complaints else "")
        if _needs_root(path, bounds)
    )
    words = set(re.findall(r"\w+", f"{command}\n{output if failed else ''}"))
    found += (
        Blocked(kind="variable", name=one) for one in confinement.hidden_variables if one in words
    )
    if failed:
        hidden = (defined_in[word] for word in sorted(words & defined_in.keys()) if word.isupper())
        found += (Blocked(kind="file", name=name_of(one)) for one in hidden if one in stand_ins)
    named = (Blocked(kind=one.kind, name=clean(one.name)) for one in found)
    return tuple(dict.fromkeys(named))[:_MAX_BLOCKS]


def describe(blocks: Sequence[Blocked], *, may_leave: bool) -> str:
    """The line that tells the model and the user."""
    named = ", ".join(_PHRASES[one.kind].format(one.name) for one in blocks)
    kinds = {one.kind for one in blocks}
    advice = [""]
    if kinds & {"file", "variable"}:
        advice.append("If the task needs what is hidden, name it in `secrets`")
    if kinds & {"write", "socket"} and may_leave:
        advice.append("If the task needs more than the sandbox allows, ask with `unconfined`")
    return f"[the sandbox blocked {named}{'. '.join(advice)}]"


def _ends(output: str) -> str:
    is_long = len(output) > 2 * _MAX_CHARS
    return f"{output[:_MAX_CHARS]}\n{output[-_MAX_CHARS:]}" if is_long else output


def _is_read_only(path: Path, bounds: Bounds) -> bool:
    return path != bounds.workspace and not bounds.lets_write(path)


def _needs_root(path: Path, bounds: Bounds) -> bool:
    """Root may write to other users' files and folders, but not in the sandbox."""
    place = path if os.path.exists(path) else path.parent
    if os.geteuid() != 0 or not (within(path, [bounds.workspace]) and os.path.exists(place)):
        return False
    return place.stat().st_uid != 0


def _is_refused_socket(path: Path, bounds: Bounds, complaints: str) -> bool:
    """One that a command made may just have nobody listening."""
    is_refused = not within(path, bounds.private) or "denied" in complaints
    return is_refused and os.path.exists(path) and path.is_socket()


def _reads(command: str, path: Path) -> bool:
    """Whether the file is copied or loaded, which succeeds with a stand-in and prints nothing."""
    verbs = r"source|\.|cp|grep|--env-file"
    return bool(
        re.search(rf"(?:^|[\s;&|(])(?:{verbs})[ =][^;&|\n]*{re.escape(path.name)}", command)
    )
