"""The `wait` extension, which comes with Reprise: watches for a URL and for a file."""

from pathlib import Path
from typing import Annotated

import httpx
from pydantic import Field, HttpUrl

from reprise.actors.extension.api import Extension, Failed, Watch

extension = Extension()

Timeout = Annotated[float, Field(gt=0, le=24 * 3600, description="Seconds until it gives up")]
Status = Annotated[int, Field(ge=100, le=599)]


@extension.tool()
def for_url(url: HttpUrl, status: Status | None = None, timeout_s: Timeout = 600) -> Watch:
    """Wait in the background until a URL answers with this HTTP status, or else with any below
    400. You get a notice, so end your turn or go on with other work."""
    arguments = {"url": str(url), "status": status}
    return Watch(f"wait for {url}", answer_of, arguments, interval_s=1, timeout_s=timeout_s)


@extension.tool(read_only=True)
def for_file(path: str, timeout_s: Timeout = 600) -> Watch:
    """Wait in the background until a file or folder exists in the workspace. You get a notice, so
    end your turn or go on with other work."""
    if not Path(path).resolve().is_relative_to(Path.cwd()):  # this tool never asks
        raise Failed(f"{path} is outside the workspace.")
    arguments = {"path": path}
    return Watch(f"wait for {path}", presence_of, arguments, interval_s=0.5, timeout_s=timeout_s)


def answer_of(url: str, status: int | None) -> str | None:
    """Redirects are not followed: the user has approved this address and no other."""
    try:
        with httpx.stream("GET", url, timeout=10) as response:
            got = response.status_code
    except httpx.TransportError:
        return None
    is_ready = got < 400 if status is None else got == status
    return f"{url} answered with status {got}." if is_ready else None


def presence_of(path: str) -> str | None:
    return f"{path} exists." if Path(path).exists() else None
