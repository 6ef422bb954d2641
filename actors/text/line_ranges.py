"""A range of lines after a file's name, as editors and code hosts write it."""

import re
from dataclasses import dataclass

# :12, :12:5 (with a column), :12-20, #L12, #L12-20, #L12-L20
SUFFIX = re.compile(r"(?::L?|#L?)([0-9]{1,9})(?::[0-9]{1,9})?(?:[-–]L?([0-9]{1,9}))?")
_AT_END = re.compile(rf"{SUFFIX.pattern}\Z")


@dataclass(frozen=True)
class LineRange:
    """Lines count from 1, and both ends are included."""

    first: int
    last: int

    def __str__(self) -> str:
        return f":{self.first}" if self.first == self.last else f":{self.first}-{self.last}"


def split_range(name: str) -> tuple[str, LineRange | None]:
    """The name without its range. The caller checks first that no file has the whole name."""
    found = _AT_END.search(name)
    if found is None or not found.start():
        return name, None
    return name[: found.start()], LineRange(int(found[1]), int(found[2] or found[1]))
