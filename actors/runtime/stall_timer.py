"""Telling a frozen process from one that makes progress."""

_LONGEST_GAP_S = 4.0
_NOTHING = object()


class StallTimer:
    """Measures how long a value has been unchanged. A long gap between two readings does not
    count, because the watcher was stopped or asleep, and what it watches may have been too."""

    def __init__(self) -> None:
        self._value: object = _NOTHING
        self._seen_at = 0.0
        self._still_s = 0.0

    def observe(self, value: object, now: float) -> float:
        if value == self._value:
            gap_s = now - self._seen_at
            self._still_s += gap_s if gap_s <= _LONGEST_GAP_S else 0.0
        else:
            self._still_s = 0.0
        self._value, self._seen_at = value, now
        return self._still_s
