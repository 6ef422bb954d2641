"""Times, counts, sizes and paths as people read them."""

import os
import time

_UNITS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))


def duration(seconds: float) -> str:
    whole = max(0, int(seconds))
    if whole < 60:
        return f"{whole}s"
    if whole < 3600:
        return f"{whole // 60}m {whole % 60:02}s"
    return f"{whole // 3600}h {whole // 60 % 60:02}m"


def ago(then: float) -> str:
    seconds = time.time() - then
    return next((f"{seconds // s:.0f}{unit} ago" for s, unit in _UNITS if seconds >= s), "just now")


def clock_time(at: float) -> str:
    """A Unix time on the local clock, with its date unless that is today."""
    then = time.localtime(at)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%b %d %H:%M", then)


def utc_stamp(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:.{4 if 0 < amount < 0.01 else 2}f}"


def sized(size: int) -> str:
    if size < 1024:
        return counted(size, "byte")
    return f"{size / 1024:.0f} KB" if size < 1 << 20 else f"{size / (1 << 20):,.1f} MB"


def megabytes_of(done: int, total: int) -> str:
    return f"{done / 1e6:,.0f}/{total / 1e6:,.0f} MB"


def short_path(path: str, folder: str = "") -> str:
    """Relative to `folder` or the home folder, if it lies in one of them."""
    home = os.path.expanduser("~").rstrip("/")
    if folder and path.startswith(folder.rstrip("/") + "/"):
        return os.path.relpath(path, folder)
    return "~" + path[len(home) :] if home and f"{path}/".startswith(f"{home}/") else path
