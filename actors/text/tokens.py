"""Guessing how many tokens a text is, for any model and without its tokenizer."""

import string
from typing import Literal

from reprise.actors.text.safe_text import head_and_tail

MOST_SCALE = 4.0  # every character a token of its own
_LEAST_SCALE = 0.4
_TEMPLATE_TOKENS = 200
_SMALLEST_WINDOW = 1000
_DENSE = (string.digits + string.punctuation).encode()


def estimate(text: str) -> int:
    """Letters and spaces go four to a token, digits and punctuation two, and CJK one."""
    data = text.encode(errors="replace")
    dense = len(data) - len(data.translate(None, _DENSE))
    quarters = len(text) + dense + (len(data) - len(text)) * 3 // 2
    return (quarters + 3) // 4


def judge(counted: int, sent: int, window: int | None) -> Literal["sound", "cut", "impossible"]:
    """A server's count of a request that we estimate at `sent`. "cut" is so far below it that the
    server must have dropped part of the prompt."""
    if counted > sent * MOST_SCALE + _TEMPLATE_TOKENS or (window and counted > window):
        return "impossible"
    if counted < sent * _LEAST_SCALE:
        return "cut" if counted >= _SMALLEST_WINDOW else "impossible"
    return "sound"


def clipped(text: str, tokens: int, where: str) -> str:
    """`text`, or as much of its head and tail as is about `tokens`, with a note in the gap."""
    short, chars = text, len(text)
    while chars and (size := estimate(short)) > tokens:
        chars = min(chars - 1, chars * max(tokens, 0) // size)
        short = head_and_tail(text, chars, where)
    return min(short, text, key=len)


def rounded(tokens: int) -> str:
    """As in 950, 12.5k, 200k and 1.0M."""
    if tokens < 1000:
        return str(tokens)
    if tokens < 999_500:
        return f"{tokens / 1e3:.{int(tokens < 99_950)}f}k"
    return f"{tokens / 1e6:.1f}M"
