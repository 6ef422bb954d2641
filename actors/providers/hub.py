"""Listing and downloading a repository of the Hugging Face hub.

The hub's own client blocks a thread that cannot be cancelled, and is one more thing to install
for those who have llama-server; two kinds of request are all that is needed of it.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
import trio

from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.transport import authorities
from reprise.actors.runtime.errors import Refused

RETRY_DELAYS_S = (0.5, 2.0)
_TIMEOUT = httpx.Timeout(120, connect=15)
_MAX_PAGES = 20
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class RemoteFile:
    path: str
    size: int
    version: str = ""  # changes when the content does
    sha256: str | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Withheld(Refused):
    """The hub answered, and will not give this repository."""


class _Setback(Exception):
    """Trying again may work."""


class Hub:
    """A client of the Hugging Face hub. A download resumes, and gets its name only once it is
    checked."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._url = (environment.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        headers = {"Accept-Encoding": "identity"}  # so that a range counts the file's own bytes
        try:
            if token := environment.get("HF_TOKEN", "").strip():
                headers["Authorization"] = f"Bearer {token}"  # httpx drops it on leaving the host
            httpx.URL(self._url)
            self._http = httpx.AsyncClient(
                headers=headers,
                timeout=_TIMEOUT,
                follow_redirects=True,
                verify=authorities(environment),
            )
        except AttemptError as failure:
            raise Refused("usage", failure.message) from None
        except (ValueError, ImportError, OSError, httpx.InvalidURL) as error:
            text = f"check HF_ENDPOINT, HF_TOKEN, the proxy and the certificates: {error}"
            raise Refused("usage", text) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def files(self, repository: str) -> list[RemoteFile]:
        url = f"{self._url}/api/models/{repository}/tree/main?recursive=true"
        found: list[RemoteFile] = []
        try:
            for _ in range(_MAX_PAGES):
                response = await self._http.get(url)
                self._check(response, repository)
                for entry in response.json():
                    if entry["type"] == "file":
                        digest = (entry.get("lfs") or {}).get("oid")
                        found.append(RemoteFile(entry["path"], entry["size"], entry["oid"], digest))
                url = response.links.get("next", {}).get("url", "")
                if not url.startswith(self._url + "/"):
                    break
        except (httpx.HTTPError, _Setback) as error:
            text = f"cannot reach {self._url} to download {repository}: {_words(error)}"
            raise Refused("missing", text) from None
        except (ValueError, KeyError, TypeError):
            raise Refused("missing", f"{self._url} does not answer as a model hub") from None
        return found

    async def download(
        self, repository: str, file: RemoteFile, folder: Path, report: Callable[[int], None]
    ) -> None:
        """Goes on from what an earlier call left. The file gets its name only once it is whole
        and checked. Raises `OSError` if the disk fails."""
        partial = _partial(file, folder)
        for stale in folder.glob("*.part"):
            if stale != partial and stale.name.rsplit(".", 2)[0] == file.name:
                stale.unlink()
        failures = 0
        while (had := bytes_present(file, folder)) < file.size:
            try:
                await self._append(repository, file, partial, had, report)
            except (httpx.HTTPError, _Setback) as error:
                failures = 1 if bytes_present(file, folder) > had else failures + 1
                if failures > len(RETRY_DELAYS_S):
                    text = f"the download of {repository} broke off: {_words(error)}"
                    raise Refused("missing", f"{text}; the next try goes on from here") from None
                await trio.sleep(RETRY_DELAYS_S[failures - 1])
        if partial.exists():
            if not await trio.to_thread.run_sync(_is_intact, partial, file, abandon_on_cancel=True):
                partial.unlink()
                raise Refused("damaged", f"{file.name} of {repository} arrived damaged: try again")
            partial.replace(folder / file.name)

    async def _append(
        self,
        repository: str,
        file: RemoteFile,
        partial: Path,
        had: int,
        report: Callable[[int], None],
    ) -> None:
        url = f"{self._url}/{repository}/resolve/main/{quote(file.path)}"
        headers = {"Range": f"bytes={had}-"} if had else {}
        async with self._http.stream("GET", url, headers=headers) as response:
            self._check(response, repository)
            done = had if response.status_code == 206 else 0  # not every mirror serves ranges
            with partial.open("ab" if done else "wb") as out:
                async for chunk in response.aiter_bytes():
                    done += out.write(chunk)
                    if done > file.size:
                        return
                    report(done)
        if done < file.size:
            raise _Setback("the file ended early")

    def _check(self, response: httpx.Response, repository: str) -> None:
        status = response.status_code
        if status in (401, 404):  # the hub does not tell a private repository from a missing one
            text = f"the hub has no {repository}, or it needs HF_TOKEN (HTTP {status})"
            raise Withheld("missing", text)
        if status in (403, 451):
            raise Withheld("missing", f"the hub refuses {repository} (HTTP {status})")
        if status not in (200, 206):
            raise _Setback(f"HTTP {status}")


def bytes_present(file: RemoteFile, folder: Path) -> int:
    for path in (_partial(file, folder), folder / file.name):
        if path.exists():
            size = path.stat().st_size
            return size if path.suffix == ".part" or size == file.size else 0
    return 0


def _partial(file: RemoteFile, folder: Path) -> Path:
    """Named by version, so that the halves of two uploads are never joined."""
    version = re.sub(r"\W", "", file.version)[:12]
    return folder / f"{file.name}.{version}.part"


def _is_intact(path: Path, file: RemoteFile) -> bool:
    digest = hashlib.sha256()
    with path.open("rb") as content:
        while chunk := content.read(_CHUNK_BYTES):
            trio.from_thread.check_cancelled()
            digest.update(chunk)
    return path.stat().st_size == file.size and file.sha256 in (None, digest.hexdigest())


def _words(error: Exception) -> str:
    return str(error) or ("timed out" if isinstance(error, httpx.TimeoutException) else "no answer")
