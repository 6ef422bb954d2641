"""Reading a job's log without ever holding much of it."""

import os

from reprise.actors.text.safe_text import as_printed, one_line

JOB_LOGS = "/background_jobs"
_NOTICE_LINES = 20
_NOTICE_BYTES = 8000


def read_output(log_file: str, limit_bytes: int, where: str) -> str:
    """All of it, or its head and tail with a note that says `where` the rest is."""
    try:
        with open(log_file, "rb") as log:
            size = os.fstat(log.fileno()).st_size
            if size <= limit_bytes:
                return _text(log.read(limit_bytes))
            head = log.read(limit_bytes // 2)
            log.seek(size - limit_bytes // 2)
            tail = log.read(limit_bytes // 2)
    except OSError:
        return ""
    omitted = size - len(head) - len(tail)
    start, end = _text(head).rstrip("\ufffd"), _text(tail).lstrip("\ufffd")
    return f"{start}\n[… {omitted:,} bytes left out; {where} …]\n{end}"


def last_lines(log_file: str) -> str:
    try:
        with open(log_file, "rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - _NOTICE_BYTES))
            tail = _text(log.read(_NOTICE_BYTES)).lstrip("\ufffd")
    except OSError:
        return ""
    return "\n".join(tail.split("\n")[-_NOTICE_LINES:])


def last_line(tail: str) -> str:
    return one_line(as_printed(tail).rstrip().rpartition("\n")[2], 200)


def _text(data: bytes) -> str:
    return as_printed(data.decode(errors="replace")).rstrip()
