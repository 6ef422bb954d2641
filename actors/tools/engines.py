"""Searching a list of files: `rg` for plain UTF-8, and our scanner for the rest."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import trio

from reprise.actors.runtime.interpreter import python_command
from reprise.actors.text.encodings import HEAD_BYTES, detect
from reprise.actors.text.lines import open_regular
from reprise.actors.tools import scanner
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.paths import looking

_ROW = re.compile(rb"([^\0]+)\0(\d+)([:-])([^\n]*)\n")
_RG_COMMON = ("--no-config", "--no-messages", "--null", "--text", "--color=never")
# Lists the files with a line that holds a NUL, a lone CR or invalid UTF-8.
_RG_ODD_FILES = ("--encoding=none", "-l", "--invert-match", r"--regexp=^[^\x00\r]*\r?$")
_RG_SEARCH = ("--threads=1", "--with-filename", "--line-number", "--no-heading", "--crlf")
_RG_OUTPUT = ("--no-context-separator", "--max-columns=2000", "--max-columns-preview")


@dataclass(frozen=True)
class GrepQuery:
    pattern: str
    ignore_case: bool
    context: int
    most: int  # matches in one file
    seconds: int


@dataclass(frozen=True)
class GrepHit:
    path: str
    number: int
    is_match: bool  # else it is context
    line: str


class GrepEngine:
    """Runs one search in a child process, which is ended as soon as it has found enough."""

    def __init__(self, query: GrepQuery, folder: Path, environment: Mapping[str, str]) -> None:
        self._query, self._folder, self._environment = query, folder, environment
        self._rg = shutil.which("rg", path=environment.get("PATH", ""))

    async def search(self, paths: Sequence[str], max_hits: int) -> list[GrepHit]:
        """The first hits, in the order of `paths`, which are relative to the folder."""
        order = {f"./{path}": n for n, path in enumerate(paths)}  # so none is taken for an option
        hits: list[GrepHit] = []
        left = list(order)
        if self._rg is not None:
            listing = await self._collect([self._rg, *_RG_COMMON, *_RG_ODD_FILES, "--", *left])
            odd = set(os.fsdecode(listing.stdout).split("\0"))
            plain = [path for path in left if path not in odd]
            hits, status = await self._stream(self._rg_command(self._rg), plain, max_hits)
            if hits or status != 2:  # 2: it does not know the syntax, or could not open a file
                left = [path for path in left if path in odd]
                left = await looking(lambda: list(filter(self._is_text, left)))
        if left:
            program = python_command(scanner.__name__, json.dumps(asdict(self._query)))
            scanned, status = await self._stream(program, left, max_hits)
            if status:
                raise ToolError(f"The search ended early, with status {status}.")
            hits += scanned
        hits.sort(key=lambda hit: order[hit.path])
        return [replace(hit, path=hit.path[2:]) for hit in hits[:max_hits]]

    def _rg_command(self, rg: str) -> list[str]:
        query = self._query
        options = [f"--context={query.context}", f"--max-count={query.most}"]
        options += ["--ignore-case"] if query.ignore_case else []
        fixed = (*_RG_COMMON, *_RG_SEARCH, *_RG_OUTPUT)
        return [rg, *fixed, *options, "--regexp", query.pattern, "--"]

    def _is_text(self, path: str) -> bool:
        """Saves starting the scanner for a folder whose only odd files are binary."""
        with suppress(OSError), open_regular(self._folder / path) as file:
            head = file.read(HEAD_BYTES)
            return b"\0" not in head or detect(head) is not None
        return False

    async def _collect(self, command: Sequence[str]) -> "subprocess.CompletedProcess[bytes]":
        return await trio.run_process(
            command,
            cwd=self._folder,
            env=self._environment,
            capture_stdout=True,
            stderr=subprocess.DEVNULL,
            check=False,
        )

    async def _stream(
        self, program: Sequence[str], paths: Sequence[str], max_hits: int
    ) -> tuple[list[GrepHit], int]:
        """The hits and the exit status. The program is ended as soon as there are enough."""
        hits: list[GrepHit] = []
        if not paths:
            return hits, 0
        process = await trio.lowlevel.open_process(
            [*program, *paths],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdout is not None
        try:
            pending = b""
            async for data in process.stdout:
                pending, at = pending + data, 0
                while row := _ROW.match(pending, at):
                    line = row[4].removesuffix(b"\r").decode(errors="replace")
                    hits.append(GrepHit(os.fsdecode(row[1]), int(row[2]), row[3] == b":", line))
                    at = row.end()
                pending = pending[at:]
                if len(hits) >= max_hits:
                    return hits, 0
            return hits, await process.wait()
        finally:
            process.kill()
            with trio.CancelScope(shield=True, relative_deadline=5):
                await process.stdout.aclose()
                await process.wait()
