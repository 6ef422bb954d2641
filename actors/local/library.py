"""The models in the data folder: a folder for each, filled by one process at a time."""

import importlib.util
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import trio

from reprise.actors.local import checkpoint, sources
from reprise.actors.local.children import INSTALL_EXTRA, ProcessLauncher
from reprise.actors.local.sources import DEFAULT, FALLBACK, Repository
from reprise.actors.local.status import PreparationStatus
from reprise.actors.providers.hub import Hub, RemoteFile, Withheld, bytes_present
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import lock
from reprise.actors.runtime.interpreter import python_command

_READY = "ready"  # written last; it holds the name of the model's file
_CONVERTED = "model-Q8_0.gguf"
_CONVERTED_SHARE = 0.54  # of 16-bit weights


class ModelLibrary:
    """Downloads and converts models. A model counts as ready only once all of it is on disk."""

    def __init__(self, root: Path, launcher: ProcessLauncher, status: PreparationStatus) -> None:
        self._root = root
        self._launcher = launcher
        self._status = status

    async def default(self) -> tuple[Repository, Path]:
        for repository in (DEFAULT, FALLBACK):
            if path := self._ready(repository):
                return repository, path
        try:
            return DEFAULT, await self.obtain(DEFAULT)
        except Withheld as refusal:
            self._status.warn(f"{refusal.text}, so the smaller and weaker {FALLBACK} is used")
        return FALLBACK, await self.obtain(FALLBACK)

    async def obtain(self, repository: Repository) -> Path:
        """The model's GGUF file. One that is here already costs no request."""
        if path := self._ready(repository):
            return path
        self._status.show(f"Looking up {repository}")
        folder = self._folder(repository)
        async with aclosing(Hub(self._launcher.environment)) as hub:
            files = await hub.files(repository.name)
            shards = sources.gguf_files(repository, files)
            small, weights = ([], []) if shards else sources.checkpoint_files(repository, files)
            try:
                async with self._locked(folder, repository):
                    if path := self._ready(repository):
                        return path
                    if shards:
                        await self._download(hub, repository, shards, folder)
                    else:
                        await self._convert(hub, repository, small, weights)
                    path = folder / (shards[0].name if shards else _CONVERTED)
                    await trio.to_thread.run_sync(_mark_ready, path, abandon_on_cancel=True)
                    return path
            except OSError as error:
                text = f"cannot save {repository} in {self._root}: {error.strerror}"
                raise Refused("unwritable", text) from None

    def _folder(self, repository: Repository) -> Path:
        return self._root / str(repository).replace("/", "--").replace(":", "--")

    def _ready(self, repository: Repository) -> Path | None:
        folder = self._folder(repository)
        with suppress(OSError, ValueError):
            path = folder / (folder / _READY).read_text("utf-8")
            return path if path.is_file() else None
        return None

    @asynccontextmanager
    async def _locked(self, folder: Path, repository: Repository) -> AsyncIterator[None]:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a") as file:
            text = f"Waiting for another Reprise that is fetching {repository}"
            await lock(file, on_wait=lambda: self._status.show(text))
            yield

    async def _download(
        self,
        hub: Hub,
        repository: Repository,
        files: Sequence[RemoteFile],
        folder: Path,
        *,
        spare_bytes: int = 0,
        shown: bool = True,
    ) -> None:
        total, before = sum(file.size for file in files), 0
        needed = total + spare_bytes - sum(bytes_present(file, folder) for file in files)
        if needed > (free := shutil.disk_usage(folder).free):
            text = f"{repository} needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free"
            raise Refused("unwritable", f"{text} in {self._root}")

        def report(done: int) -> None:
            if shown:
                self._status.show(f"Downloading {repository}", before + done, total, "bytes")

        for file in files:
            report(bytes_present(file, folder))
            await hub.download(repository.name, file, folder, report)
            before += file.size

    async def _convert(
        self, hub: Hub, repository: Repository, small: list[RemoteFile], weights: list[RemoteFile]
    ) -> None:
        if not importlib.util.find_spec("gguf"):
            raise Refused("usage", f"{repository} must be converted to GGUF: {INSTALL_EXTRA}")
        folder = self._folder(repository)
        source, partial = folder / "source", folder / f"{_CONVERTED}.part"
        source.mkdir(exist_ok=True)
        await self._download(hub, repository, small, source, shown=False)
        try:
            checkpoint.describe(source)  # before the gigabytes are fetched
        except checkpoint.Unsupported as error:
            shutil.rmtree(source)
            text = f"cannot convert {repository}: {error}; name a repository with GGUF files"
            raise Refused("usage", text) from None
        spare = int(sum(file.size for file in weights) * _CONVERTED_SHARE)
        await self._download(hub, repository, weights, source, spare_bytes=spare)

        def report(line: str) -> None:
            done, _, total = line.partition("/")
            if done.isdecimal() and total.isdecimal():
                self._status.show(f"Converting {repository}", int(done), int(total))

        self._status.show(f"Converting {repository}")
        module = "reprise.actors.local.convert"
        command = python_command(module, str(source), str(partial))
        try:
            converter = await self._launcher.start(command, on_line=report)
            try:
                await converter.ended.wait()
            finally:
                await converter.stop()
            if converter.status != 0:
                raise Refused("invalid", f"cannot convert {repository}: {converter.failure_reason}")
            partial.replace(folder / _CONVERTED)
        finally:
            partial.unlink(missing_ok=True)
        await trio.to_thread.run_sync(shutil.rmtree, source)


def _mark_ready(model: Path) -> None:
    """A power cut must not leave the mark beside a model that never reached the disk."""
    for path in model.parent.glob("*.gguf"):
        with path.open("rb") as written:
            os.fsync(written.fileno())
    (model.parent / _READY).write_text(model.name, "utf-8")
