"""How long a value has stood still, as far as the one who watches it can tell."""

_LONGEST_GAP_S = 4.0
_NOTHING = object()


class StallTimer:
    """A long gap between two looks does not count: the watcher was stopped or asleep
    itself, and what it watches may have been too."""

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
