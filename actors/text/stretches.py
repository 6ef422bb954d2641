"""Cutting a message into pieces that a small embedding model can read whole."""

CHARS = 800
_MOST = 6
_LEAST_BYTES = 16


def says_enough(text: str) -> bool:
    """A bare "yes" or "go on" is close to everything that is as empty."""
    return len(text.strip()[:CHARS].encode()) >= _LEAST_BYTES


def split(text: str) -> list[tuple[int, str]]:
    """The first few pieces, each with where it starts."""
    pieces, start = [], 0
    for _ in range(_MOST):
        end = start + CHARS
        if end < len(text):
            breaks = (text.rfind(mark, end - CHARS // 2, end) for mark in ("\n\n", "\n", ". ", " "))
            end = next((at + 1 for at in breaks if at >= 0), end)
        if says_enough(text[start:end]):
            pieces.append((start, text[start:end].strip()))
        start = end
    return pieces


def gist(prompt: str) -> str:
    """A long message is cut to both its ends, since the question comes before or after what was
    pasted."""
    text, half = prompt.strip(), CHARS // 4
    return text if len(text) <= 2 * half else f"{text[:half]}\n{text[-half:]}"
