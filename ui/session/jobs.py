"""What a front end shows of a job: its state in words, and the end of its log."""

import os
import time
from collections.abc import Iterable

from reprise.actors.protocol.job import JobInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import duration
from reprise.actors.text.safe_text import as_printed


def in_order(jobs: Iterable[JobInfo]) -> list[JobInfo]:
    """Those that run come first, and then the newest."""
    return sorted(jobs, key=lambda job: (job.state != "running", -job.started))


def state_of(job: JobInfo) -> str:
    if job.state != "running":
        code = f" (exit {job.exit_code})" if job.state == "failed" and job.exit_code else ""
        return f"{job.state}{code} · {duration(job.seconds)}"
    state = "left running" if job.kind == "left_running" else "running"
    return f"{'waiting for you' if job.waiting else state} · {duration(time.time() - job.started)}"


def read_end(path: str, limit_bytes: int) -> tuple[str, bool]:
    """As it was written, and whether there is more before it. Raises `Refused`."""
    try:
        with open(path, "rb") as log:
            skipped = log.seek(max(0, os.fstat(log.fileno()).st_size - limit_bytes))
            return log.read(limit_bytes).decode(errors="replace"), skipped > 0
    except FileNotFoundError:
        return "", False
    except OSError as error:
        raise Refused("missing", f"the log cannot be read: {error.strerror}") from None


def read_tail(path: str, limit_bytes: int) -> str:
    """For showing."""
    try:
        text, has_more = read_end(path, limit_bytes)
    except Refused as refusal:
        return f"({refusal.text})"
    if has_more:
        whole_lines = text.partition("\n")[2]
        text = f"… the file has more before this\n{whole_lines or text}"
    return as_printed(text).rstrip("\n")
